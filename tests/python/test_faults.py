"""Lost wake-ups, and an operating system that refuses, interrupts and stops the process."""

import threading
import time

from corepool import ThreadPoolExecutor
from support import PATIENCE, eventually, run_script


def test_when_the_os_refuses_a_thread_a_task_waits_for_a_worker_or_is_refused():
    run_script(
        """
        import pathlib, resource, threading
        import corepool

        STACK = 1 << 30
        pool, starved = (corepool.ThreadPoolExecutor(4, stack_size=STACK) for _ in range(2))
        release, ran = threading.Event(), []
        pool.submit(release.wait, 60)

        # Unlike the limit on threads, the one on address space binds root too.
        pages = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
        before = resource.getrlimit(resource.RLIMIT_AS)
        tight = pages * resource.getpagesize() + STACK // 2
        resource.setrlimit(resource.RLIMIT_AS, (tight, before[1]))
        queued = pool.submit(ran.append, "queued")
        try:
            starved.submit(ran.append, "refused")
        except corepool.RejectedError as refusal:
            ran.append(refusal.reason)
        release.set()
        queued.result()
        assert (pool.stats().workers, starved.stats().workers) == (1, 0)
        assert threading.active_count() == 2

        resource.setrlimit(resource.RLIMIT_AS, before)
        starved.submit(ran.append, "recovered").result()
        assert ran == ["no_worker", "queued", "recovered"], ran
        """
    )


def test_a_worker_has_the_stack_of_any_python_thread():
    run_script(
        """
        import ctypes, threading
        import corepool

        def note_stack_size():
            libc, attributes, size = ctypes.CDLL(None), (ctypes.c_long * 16)(), ctypes.c_size_t()
            libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes)
            libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
            sizes.append(size.value)

        for chosen in 0, 96 << 20:
            threading.stack_size(chosen)
            sizes, plain = [], threading.Thread(target=note_stack_size)
            plain.start()
            plain.join()
            with corepool.ThreadPoolExecutor(1) as pool:
                pool.submit(note_stack_size).result()
            assert sizes[0] == sizes[1] > chosen // 2, sizes
        """
    )


def test_many_idle_workers_shut_down(make_pool):
    stopped = []
    pool = make_pool(300, on_worker_stop=lambda: stopped.append(threading.current_thread()))
    assert pool.prestart_all_core_workers() == 300
    assert pool.close(PATIENCE).terminated
    assert len(set(stopped)) == 300
    assert not any(thread.is_alive() for thread in stopped)


def test_pools_with_live_workers_are_made_and_closed_over_and_over():
    for cycle in range(300):
        with ThreadPoolExecutor(2) as pool:
            futures = [pool.submit(threading.current_thread) for _ in range(2)]
            if cycle % 2:
                pool.wait_idle()
        assert not any(future.result(0).is_alive() for future in futures)


def test_a_submit_that_races_a_retiring_worker_is_served(make_pool):
    pool = make_pool(1, core_workers=0, keep_alive=1e-4)
    for n in range(500):
        assert pool.submit(abs, n).result(PATIENCE) == n
        time.sleep(n % 25 * 1e-5)
    eventually(lambda: pool.stats().workers == 0)


def test_the_thread_that_keeps_time_does_not_stay_listed(busy, gate):
    seen = []
    busy.reconfigure(queue_timeout=0.05)
    while not seen or seen[-1] is threading.current_thread():
        expiring = busy.submit(int)
        expiring.add_done_callback(lambda _: seen.append(threading.current_thread()))
        assert expiring.exception(PATIENCE).reason == "expired"
        eventually(lambda: len(seen) == busy.stats().accepted - 1)
    gate.open()
    busy.shutdown()
    eventually(lambda: seen[-1] not in threading.enumerate())


# Goes through each kind of wait, and checks that none ends early and that no task is lost.
WAITS = """
import os, signal, subprocess, sys, threading, time
import corepool

SPAN = 0.005
pool = corepool.ThreadPoolExecutor(1, queue_capacity=1, rejection="block")
worker = pool.submit(threading.get_ident).result()

def takes_its_time(wait):
    start = time.monotonic()
    wait()
    return time.monotonic() - start >= SPAN

def wait_in_every_way():
    before = pool.stats().succeeded
    assert takes_its_time(lambda: pool.await_termination(SPAN))
    assert takes_its_time(lambda: pool.schedule(SPAN, int).result())
    sleepers = [pool.submit(takes_its_time, lambda: corepool.sleep(SPAN)) for _ in range(3)]
    assert all(sleeper.result() for sleeper in corepool.as_completed(sleepers))
    assert pool.wait_idle() and pool.stats().succeeded == before + 4
"""


def test_a_signal_storm_cuts_no_wait_short_and_loses_no_task():
    storm = """
def send():
    while not over.wait(2e-4):
        signal.pthread_kill(worker, signal.SIGUSR1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

handled, over = [], threading.Event()
signal.signal(signal.SIGUSR1, lambda *_: handled.append(1))
sender = threading.Thread(target=send, daemon=True)
sender.start()
while len(handled) < 200:
    wait_in_every_way()
over.set()
sender.join()
"""
    run_script(WAITS + storm)


def test_the_process_may_be_stopped_and_continued():
    stops = """
stopper = subprocess.Popen([sys.executable, "-c", f'''
import os, signal, time
for _ in range(20):
    os.kill({os.getpid()}, signal.SIGSTOP)
    time.sleep(0.007)
    os.kill({os.getpid()}, signal.SIGCONT)
    time.sleep(0.011)
'''])
while stopper.poll() is None:
    wait_in_every_way()
assert stopper.returncode == 0
"""
    run_script(WAITS + stops)
