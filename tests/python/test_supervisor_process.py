"""The supervisor through signals, exit and fork."""

import textwrap

import pytest
from support import run_script
from test_interpreter import SLOW_EXIT

DOCUMENT = "[defaults]\\nmax_workers = 3"


@pytest.mark.parametrize(
    "call",
    [
        "corepool.Supervisor(config='http://%s:%d/pools.toml' % silent.getsockname())",
        "supervisor.close()",
    ],
)
def test_ctrl_c_ends_a_wait_while_the_call_is_still_under_way(call):
    result = run_script(
        f"""
        import pathlib, signal, socket, threading
        import corepool

        def interrupt(*_):
            names = pathlib.Path("/proc/self/task").glob("*/comm")
            print("corepool-call\\n" in [name.read_text() for name in names])
            raise KeyboardInterrupt

        silent = socket.create_server(("127.0.0.1", 0))
        inside, release = threading.Event(), threading.Event()
        supervisor = corepool.Supervisor(on_event=lambda _: inside.set() or release.wait())
        supervisor.apply("{DOCUMENT}")
        inside.wait()
        signal.signal(signal.SIGALRM, interrupt)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            {call}
        except KeyboardInterrupt:
            release.set()
        print(supervisor.close())
        """
    )
    assert result.stdout.split() == ["True", "True"]


def test_exit_raises_alarms_while_pools_drain_and_delivers_the_last_events():
    result = run_script(
        """
        import atexit, threading, time
        import corepool

        def on_event(event):
            if isinstance(event, corepool.Alarm):
                alarmed.set()
            elif alarmed.is_set():
                time.sleep(0.1)
                print("delivered")

        def hold_up_the_exit():
            while not pool.is_shutdown():
                time.sleep(0.001)
            supervisor.apply("[defaults.alarms.slow_task]\\nthreshold = '1ms'")
            alarmed.wait()

        alarmed, pool = threading.Event(), corepool.ThreadPoolExecutor()
        supervisor = corepool.Supervisor(
            [pool], on_event=on_event, on_alarm=id, sample_interval=0.01, listen=0
        )
        pool.submit(hold_up_the_exit)
        atexit.register(supervisor.apply, "[defaults]\\nmax_workers = 9")
        """
    )
    assert "delivered" in result.stdout


STUCK = {
    "callback": f"""
        supervisor = corepool.Supervisor(on_event=for_ever)
        supervisor.apply("{DOCUMENT}")
        inside.wait()
        """,
    "daemon that calls it": """
        def call_for_ever():
            while True:
                supervisor.json(), supervisor.prometheus(), inside.set()

        supervisor = corepool.Supervisor([corepool.ThreadPoolExecutor()])
        threading.Thread(target=call_for_ever, daemon=True).start()
        inside.wait()
        """,
    "one that starts too late to be closed": f"""
        def start_late():
            corepool.Supervisor(on_event=for_ever).apply("{DOCUMENT}")
            inside.wait()
        """,
}


@pytest.mark.parametrize("script", STUCK.values(), ids=STUCK)
def test_exit_neither_hangs_nor_aborts(script):
    # What is registered before the import runs after corepool's own handler.
    early = "import atexit; atexit.register(lambda: globals().get('start_late', int)())"
    run_script(early + SLOW_EXIT + textwrap.dedent(script))


def test_a_forked_child_is_supervised_without_asking():
    run_script(
        f"""
        import os, queue, sys, threading
        import corepool

        alarms = queue.SimpleQueue()
        pool, late, removed, ended = (
            corepool.ThreadPoolExecutor(1, name=name) for name in "pool late removed ended".split()
        )
        closed = corepool.Supervisor([removed], listen=0)
        closed.close()
        supervisor = corepool.Supervisor(
            [pool, removed, ended], listen=0, on_alarm=alarms.put, sample_interval=0.01
        )
        supervisor.add_pool(late)
        supervisor.remove_pool(removed)
        ended.shutdown()
        supervisor.apply("{DOCUMENT}\\nalarms.slow_task.threshold = '1ms'")
        parents_url = supervisor.url

        for generation in range(2):
            if os.fork():
                assert os.wait()[1] == 0
                assert supervisor.url == parents_url
                break
            alarm = pool.submit(alarms.get).result()
            assert (alarm.pool, alarm.pid) == ("pool", os.getpid())
            assert pool.config.max_workers == late.config.max_workers == 3
            assert supervisor.pools() == ["pool", "late"]
            assert supervisor.url not in (None, parents_url)
            assert closed.is_closed() and closed.url is None
            parents_url = supervisor.url
        """
    )
