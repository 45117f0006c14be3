"""Signals, exit, fork and the GIL. Most of these need a process of their own."""

import sys
import sysconfig
import textwrap

import pytest
from support import run_script

IS_FREE_THREADED = sysconfig.get_config_var("Py_GIL_DISABLED")

BLOCKING_CALLS = [
    "future.result()",
    "future.exception(3600)",
    "future.wait_stopped()",
    "pool.submit(int)",
    "pool.submit_all([int])",
    "pool.options(rejection='caller_runs').submit(time.sleep, 3600)",
    "pool.options(rejection='caller_runs').submit(corepool.sleep, 3600)",
    "list(pool.options(rejection='caller_runs').map(time.sleep, [3600] * 3))",
    "pool.wait_idle()",
    "pool.await_termination()",
    "pool.shutdown()",
    "pool.close()",
    "corepool.wait([future])",
    "corepool.wait([future], return_when=corepool.FIRST_COMPLETED)",
    "next(corepool.as_completed([future]))",
    "concurrent.futures.wait([future])",
    "corepool.CompletionQueue(pool).take()",
    "corepool.sleep(3600)",
    "spare.invoke_all([release.wait])",
    "spare.invoke_any([release.wait])",
    "next(spare.map(release.wait, [None]))",
    "next(spare.map_unordered(release.wait, [None]))",
    "spare.map(abs, itertools.count())",
    "timer.add_done_callback(lambda _: time.sleep(3600)) or timer.cancel()",
]


@pytest.mark.parametrize("call", BLOCKING_CALLS)
def test_ctrl_c_interrupts_a_blocking_call_and_harms_nothing(call):
    result = run_script(
        f"""
        import concurrent.futures, itertools, logging, signal, threading, time
        import corepool

        logging.disable()
        release = threading.Event()
        pool = corepool.ThreadPoolExecutor(1, queue_capacity=0, rejection="block")
        spare = corepool.ThreadPoolExecutor(1)
        future, timer = pool.submit(release.wait), spare.schedule(3600, int)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            {call}
        except KeyboardInterrupt:
            print("interrupted")
        release.set()
        timer.cancel()
        print(future.result())
        """
    )
    assert result.stdout.split() == ["interrupted", "True"]


def test_a_signal_handler_may_use_the_pool_or_raise_its_own_exception():
    run_script(
        """
        import signal
        import corepool

        def handler(*_):
            raise LookupError(pool.submit(str, 1).result())

        pool = corepool.ThreadPoolExecutor()
        timer = pool.schedule(3600, int)
        signal.signal(signal.SIGALRM, handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            timer.result()
        except LookupError as error:
            assert error.args == ("1",) and timer.cancel()
        """
    )


def test_ctrl_c_while_a_thread_starts_is_not_lost():
    run_script(
        """
        import threading
        import corepool

        class Interrupted(threading.Thread):
            def start(self):
                super().start()
                raise KeyboardInterrupt

        pool = corepool.ThreadPoolExecutor(
            thread_factory=lambda target, name: Interrupted(target=target)
        )
        try:
            pool.submit(int)
        except KeyboardInterrupt:
            pool.shutdown()
            assert pool.stats().accepted == pool.stats().ended
        else:
            raise AssertionError
        """
    )


def test_other_threads_run_while_a_backlog_of_c_callables_drains(make_pool):
    pool, done = make_pool(1), []
    pool.pause()
    # The worker alone would finish them all without the interpreter ever seeing a bytecode.
    for _ in range(20_000):
        pool.execute(sum, range(100_000))
    pool.execute(done.append, True)
    first = pool.options(priority=1).submit(int)
    pool.resume()
    first.result()
    assert pool.cancel_waiting() > 0
    assert done == []


@pytest.mark.parametrize("fate", ["", "pool.shutdown(wait=False)", "del pool", "pool.pause()"])
def test_exit_drains_the_queue(fate):
    result = run_script(
        f"""
        import threading, time
        import corepool

        def daemon(target, name):
            return threading.Thread(target=target, daemon=True)

        pool = corepool.ThreadPoolExecutor(1, thread_factory=daemon)
        pool.submit(time.sleep, 0.1)
        for n in range(3):
            pool.execute(print, n)
        {fate}
        """
    )
    assert result.stdout.split() == ["0", "1", "2"]


def test_exit_reports_far_timers_and_unread_failures_and_refuses_new_work():
    result = run_script(
        """
        import atexit
        import corepool

        @atexit.register
        def too_late():
            for executor in pool, corepool.ThreadPoolExecutor():
                try:
                    executor.submit(int)
                except RuntimeError as error:
                    print(error)

        pool = corepool.ThreadPoolExecutor()
        pool.schedule(3600, int)
        unread = pool.submit(int, "unread")
        """,
        quiet=False,
    )
    assert result.stdout == "cannot schedule new futures after interpreter shutdown\n" * 2
    assert "1 timer(s)" in result.stderr
    assert "'unread'" in result.stderr


# Keeps finalization going, with the GIL released, for long enough that other threads ask for it.
SLOW_EXIT = """
import os, signal, sys, threading, time
import corepool

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)

sys.modules["slow"] = Slow()
inside = threading.Event()

def for_ever(*_):
    inside.set()
    while True:
        time.sleep(0.001)

class Clingy:
    __del__ = for_ever
"""

USER_CODE = {
    "task": "pool.submit(for_ever)",
    "callback": "pool.schedule(0.05, int).add_done_callback(for_ever)",
    "deadline's callback": (
        "pool.options(run_timeout=0.05).submit(time.sleep, 3600).add_done_callback(for_ever)"
    ),
}
# Without the GIL these are freed by the thread that submitted them, which here is the main one.
if not IS_FREE_THREADED:
    USER_CODE["argument's destructor"] = "pool.schedule(0.05, id, Clingy())"
    USER_CODE["result's destructor"] = "pool.schedule(0.05, Clingy)"


@pytest.mark.parametrize("start", USER_CODE.values(), ids=USER_CODE)
def test_ctrl_c_during_the_exit_wait_ends_the_process_cleanly(start):
    script = f"""
        def on_exit_wait():
            while not pool.is_shutdown():
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        pool = corepool.ThreadPoolExecutor(1)
        {start}
        inside.wait()
        pool.execute(time.sleep, 3600)
        threading.Thread(target=on_exit_wait, daemon=True).start()
        """
    result = run_script(SLOW_EXIT + textwrap.dedent(script), quiet=False)
    assert "KeyboardInterrupt" in result.stderr


@pytest.mark.parametrize(
    "call",
    [
        "timer.add_done_callback(for_ever) or timer.cancel()",
        "pool.map(int, iter(for_ever, None))",
        "inside.set() or corepool.CompletionQueue(pool).take()",
    ],
)
def test_a_daemon_thread_inside_the_library_does_not_abort_the_exit(call):
    script = f"""
        pool = corepool.ThreadPoolExecutor(1)
        timer = pool.schedule(3600, int)
        threading.Thread(target=lambda: {call}, daemon=True).start()
        inside.wait()
        timer.cancel()
        """
    run_script(SLOW_EXIT + textwrap.dedent(script))


def test_a_forked_child_gets_fresh_workers_and_reruns_nothing():
    result = run_script(
        """
        import concurrent.futures, os, sys, threading
        import corepool

        release = threading.Event()
        pool, closed = corepool.ThreadPoolExecutor(1), corepool.ThreadPoolExecutor()
        closed.shutdown()
        finished = pool.submit(str, 1)
        finished.result()
        pool.reconfigure(queue_capacity=9)
        running, queued = pool.submit(release.wait), pool.submit(os.write, 1, b"queued ")
        concurrent.futures.wait([running], 0)

        if os.fork() == 0:
            assert finished.result() == "1"
            assert running.exception().reason == queued.exception().reason == "forked"
            for module in corepool, concurrent.futures:
                assert len(module.wait([running, queued]).done) == 2
            assert pool.submit(os.getpid).result() == os.getpid()
            assert (pool.config.queue_capacity, pool.stats().accepted) == (9, 1)
            assert closed.is_terminated()
            pool.execute(os.write, 1, b"child ")
            sys.exit()

        assert os.wait()[1] == 0
        release.set()
        """
    )
    assert result.stdout == "child queued "


@pytest.mark.parametrize(
    "call",
    [
        "pool.stats()",
        "pool.submit(int).result()",
        "pool.submit(divmod, 1, 0).exception()",
        "pool.reconfigure(keep_alive=timedelta(1))",
    ],
)
def test_a_fork_may_come_during_the_first_call_of_its_kind(call):
    run_script(
        f"""
        import os, signal, sys, threading, time
        from datetime import timedelta
        import corepool

        pool = corepool.ThreadPoolExecutor(1)
        pool.prestart_core_worker()
        # Now the GIL changes hands only where the call itself lets go of it.
        sys.setswitchinterval(100)
        threading.Thread(target=lambda: {call}).start()
        end = time.monotonic() + 0.05
        while time.monotonic() < end:
            pass
        if (child := os.fork()) == 0:
            signal.alarm(30)
            {call}
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        """
    )


def test_forking_inside_a_task_or_beside_busy_submitters():
    run_script(
        """
        import multiprocessing, threading
        import corepool

        pool, stop = corepool.ThreadPoolExecutor(3), threading.Event()

        def use_pool():
            assert pool.schedule(0, str, 1).result() == pool.submit(str, 1).result() == "1"

        def fork():
            child = multiprocessing.get_context("fork").Process(target=use_pool)
            child.start()
            child.join()
            return child.exitcode

        def churn():
            while not stop.is_set():
                use_pool()

        churner = threading.Thread(target=churn)
        churner.start()
        codes = [code for _ in range(10) for code in (fork(), pool.submit(fork).result())]
        stop.set()
        churner.join()
        assert codes == [0] * 20, codes
        """
    )


def test_a_child_that_returns_from_the_task_that_forked_ends():
    run_script(
        """
        import os
        import corepool

        with corepool.ThreadPoolExecutor(1) as pool:
            child = pool.submit(os.fork).result()
            assert os.waitpid(child, 0)[1] == 0
        """
    )


def test_an_exception_that_is_injected_into_a_worker_costs_one_task():
    run_script(
        """
        import ctypes, threading
        import corepool

        with corepool.ThreadPoolExecutor(1) as pool:
            worker = pool.submit(threading.get_ident).result()
            pool.wait_idle()
            inject = ctypes.pythonapi.PyThreadState_SetAsyncExc
            inject(ctypes.c_ulong(worker), ctypes.py_object(SystemExit))
            assert isinstance(pool.submit(int).exception(), SystemExit)
            assert pool.submit(threading.get_ident).result() == worker
        """
    )


if IS_FREE_THREADED:

    def test_the_gil_stays_off():
        assert not sys._is_gil_enabled()
