"""A pool's threads and hooks. The core calls these methods; none of them refers to the pool."""

from __future__ import annotations

import _thread
import contextlib
import contextvars
import functools
import threading
import time
import types
from collections.abc import Callable, Iterator
from typing import Any

from corepool import _lifetime, _native
from corepool._glue import STANDARD_LOGGER
from corepool._records import Task
from corepool._vocabulary import Reason, RejectionCallback, TaskState, ThreadFactory

HOOKS = (
    "on_worker_start",
    "on_worker_stop",
    "before_task",
    "after_task",
    "on_terminated",
    "on_error",
)
_STACK_SIZES = range(64 << 10, (1 << 30) + 1)


def refuse_green_threads() -> None:
    """A greenlet that waits in native code would stop every other greenlet with it."""
    if not isinstance(_thread.get_ident, types.BuiltinFunctionType):
        raise RuntimeError(
            "corepool needs real threads, and gevent or eventlet has patched them: use "
            "concurrent.futures.ThreadPoolExecutor, or monkey.patch_all(thread=False)"
        )


def check_callable(setting: str, value: object) -> None:
    if value is not None and not callable(value):
        raise ValueError(f"invalid {setting} {value!r}: it must be callable")


class Crew:
    """Takes the keywords that concern it out of `setup`."""

    def __init__(
        self, prefix: str, initializer: Callable[[], object] | None, setup: dict[str, Any]
    ) -> None:
        refuse_green_threads()
        self.prefix = prefix
        self.threads: set[threading.Thread] = set()
        self._stopped: set[threading.Thread] = set()
        self.thread_factory: ThreadFactory | None = None
        self.rejection_callback: RejectionCallback | None = None
        self.block_timeout: float | None = None

        self._hooks = {hook: setup.pop(hook, None) for hook in HOOKS}
        for hook, function in self._hooks.items():
            check_callable(hook, function)
        self._hooks["initializer"] = initializer
        self.on_error = self._hooks["on_error"]

        self._empty_context = setup.pop("empty_context", False)
        if not isinstance(self._empty_context, bool):
            problem = "it must be True or False"
            raise ValueError(f"invalid empty_context {self._empty_context!r}: {problem}")
        self._stack_size = size = setup.pop("stack_size", None)
        if size is not None and not (isinstance(size, int) and size in _STACK_SIZES):
            raise ValueError(f"invalid stack_size {size!r}: it must be from 64 KiB to 1 GiB")

    def has(self, hook: str) -> bool:
        return self._hooks[hook] is not None

    def _call(self, hook: str, *args: object) -> None:
        if (function := self._hooks[hook]) is not None:
            function(*args)

    def start_thread(self, body: _native.WorkerBody, number: int) -> None:
        refuse_green_threads()
        name = f"{self.prefix}_{number - 1}"
        work: Callable[[], None] = body.run
        if self._empty_context:
            work = functools.partial(contextvars.Context().run, work)
        if self.thread_factory is None:
            thread = threading.Thread(target=work, name=name)
        else:
            thread = self.thread_factory(work, name)

        ended = [old for old in self._stopped.copy() if not old.is_alive()]
        self._stopped.difference_update(ended)
        self.threads.difference_update(ended)
        try:
            with _stack_of(self._stack_size):
                thread.start()
        finally:
            # Ctrl-C can end `start` while the thread is running.
            if thread.ident is not None:
                self.threads.add(thread)
                _lifetime.track_thread(thread)

    def join(self, deadline: float | None) -> None:
        """Waits for the threads of a terminated pool to end."""
        for thread in self.threads.copy():
            if thread.ident != threading.get_ident() or not thread.is_alive():
                left = None if deadline is None else max(0, deadline - time.monotonic())
                thread.join(None if left is None else min(left, threading.TIMEOUT_MAX))

    def initialize_worker(self) -> bool:
        """Says whether the initializer succeeded. If not, the pool is broken."""
        try:
            self._call("initializer")
        except BaseException:
            STANDARD_LOGGER.critical("Exception in initializer:", exc_info=True)
            return False
        return True

    def worker_started(self) -> None:
        self._call("on_worker_start")

    def worker_stopped(self) -> None:
        self._stopped.add(threading.current_thread())
        self._call("on_worker_stop")

    def before_task(self, task: Task) -> None:
        self._call("before_task", task)

    def after_task(self, task: Task, state: TaskState, error: BaseException | None) -> None:
        self._call("after_task", task, state, error)

    def terminated(self) -> None:
        self._call("on_terminated")

    def judge(self, task: Task, reason: str) -> tuple[str, float | None]:
        assert self.rejection_callback is not None
        return self.rejection_callback(task, Reason(reason)), self.block_timeout


@contextlib.contextmanager
def _stack_of(size: int | None) -> Iterator[None]:
    """CPython has one stack size for the process, so it is set just while a worker starts."""
    if size is None:
        yield
        return
    with _lifetime.settings_lock:
        previous = threading.stack_size(size)
        try:
            yield
        finally:
            threading.stack_size(previous)
