"""What the tests share."""

import gc
import subprocess
import sys
import textwrap
import threading
import time
import urllib.request

PATIENCE = 60
"""Seconds after which something that must happen is taken not to."""


class Gate:
    """A task that holds its worker until the test opens the gate."""

    def __init__(self):
        self._entered = threading.Semaphore(0)
        self._opened = threading.Event()

    def __call__(self, value=None):
        self._entered.release()
        assert self._opened.wait(PATIENCE)
        return value

    def await_entry(self, tasks=1):
        for _ in range(tasks):
            assert self._entered.acquire(timeout=PATIENCE)

    def occupy(self, pool, workers=1):
        futures = [pool.submit(self) for _ in range(workers)]
        self.await_entry(workers)
        return futures

    def open(self):
        self._opened.set()


class Payload:
    """Something to watch with a weak reference."""


def fail(message="boom"):
    raise ValueError(message)


def eventually(condition):
    """For changes that no latch can see, such as a thread's end."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def assert_collected(reference):
    def is_gone():
        gc.collect()
        return reference() is None

    eventually(is_gone)


def fetch(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=PATIENCE) as reply:
        return reply.read().decode()


def run_script(source, *, status=0, quiet=True):
    """Runs a program in a new interpreter, and returns how it went."""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(source)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == status, result.stderr
    if quiet:
        assert result.stderr == ""
    return result
