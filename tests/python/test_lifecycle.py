import concurrent.futures
import pickle
import threading
import weakref

import corepool
import pytest
from corepool import BrokenThreadPool, State, ThreadPoolExecutor
from support import PATIENCE, Payload, assert_collected, eventually, fail


def test_the_states_advance(busy, gate):
    def view():
        return busy.state(), busy.is_shutdown(), busy.is_terminating(), busy.is_terminated()

    assert view() == (State.RUNNING, False, False, False)
    busy.shutdown(wait=False)
    assert view() == (State.SHUTDOWN, True, True, False)
    busy.shutdown_now()
    assert view() == (State.STOP, True, True, False)
    assert busy.await_termination(0.01) is False
    gate.open()
    assert busy.await_termination() is True
    assert view() == (State.TERMINATED, True, False, True)


def test_shutdown_drains_the_queue_and_joins_the_threads(pool):
    futures = [pool.submit(abs, n) for n in range(1000)]
    pool.shutdown()
    assert [future.result(0) for future in futures] == list(range(1000))
    assert pool._shutdown
    assert pool._threads
    assert not pool._threads & set(threading.enumerate())


@pytest.mark.parametrize("is_paused", [False, True])
def test_cancelled_futures_count_as_done_for_the_standard_wait(busy, is_paused):
    if is_paused:
        busy.reconfigure(max_workers=4)
        busy.pause()
    futures = {busy.submit(pytest.fail) for _ in range(3)}
    assert concurrent.futures.wait(futures, 0).not_done == futures
    busy.shutdown(wait=False, cancel_futures=True)
    assert concurrent.futures.wait(futures, PATIENCE).done == futures
    assert all(future.cancelled() for future in futures)


def test_shutdown_now_hands_back_work_that_can_be_saved_and_replayed(busy, caplog):
    timer = busy.schedule(3600, abs, -1)
    future = busy.options(name="parse", tag=3).submit(int, "ff", base=16)
    busy.execute(pow, 2, 3)
    tasks = pickle.loads(pickle.dumps(busy.shutdown_now()))
    assert [task() for task in tasks] == [255, 8, 1]
    assert [task.kind for task in tasks] == ["immediate", "immediate", "delayed"]
    assert tasks[0] == corepool.UnstartedTask(int, ("ff",), {"base": 16}, "parse", 3, "immediate")
    assert future.exception(0).reason == timer.exception(0).reason == "handed_back"
    assert "3 unstarted task(s)" in caplog.text
    assert busy.shutdown_now() == []


def test_shutdown_now_interrupts_the_running_tasks(pool, gate):
    future = pool.submit(lambda: gate() or corepool.interrupted())
    gate.await_entry()
    pool.shutdown_now()
    gate.open()
    assert future.result() is True


def test_close_returns_by_its_deadline_with_what_never_ran(busy, pool):
    busy.submit(str, 1)
    terminated, unstarted = busy.close(0.01)
    assert (terminated, [task() for task in unstarted]) == (False, ["1"])
    future = pool.submit(str, 2)
    assert (pool.close(), future.result(0)) == ((True, []), "2")


def test_wait_idle(busy, gate):
    future = busy.submit(int)
    assert busy.wait_idle(0.01) is False
    gate.open()
    assert busy.wait_idle() is True
    assert future.done()


def test_cancel_waiting_leaves_the_pool_running(busy):
    futures = [busy.submit(pytest.fail), busy.schedule(3600, pytest.fail)]
    assert busy.cancel_waiting() == 2
    assert all(future.cancelled() for future in futures)
    assert not busy.is_shutdown()


@pytest.mark.parametrize("wait", ["shutdown", "await_termination", "wait_idle", "close"])
def test_a_task_cannot_wait_for_its_own_pool(pool, wait):
    with pytest.raises(RuntimeError, match="own task"):
        pool.submit(getattr(pool, wait)).result()


def test_a_dropped_pool_finishes_its_queue_and_reports_its_timers(gate):
    incidents = []
    pool = ThreadPoolExecutor(1, on_error=incidents.append)
    gate.occupy(pool)
    future, timer, threads = pool.submit(str, 1), pool.schedule(3600, int), pool._threads
    del pool
    assert timer.exception(PATIENCE).reason == "discarded"
    gate.open()
    assert future.result() == "1"
    eventually(lambda: not any(thread.is_alive() for thread in threads))
    assert [incident.kind for incident in incidents] == ["timers_dropped"]


def test_a_submitter_keeps_its_pool_going():
    submitter = ThreadPoolExecutor(1).options(priority=1)
    assert submitter.submit(str, 1).result() == "1"


def test_the_hooks_run_in_order(make_pool):
    log = []
    pool = make_pool(
        1,
        initializer=log.append,
        initargs=("initializer",),
        on_worker_start=lambda: log.append("start"),
        before_task=lambda task: log.append(task.fn),
        after_task=lambda task, state, error: log.append((task.args, state, type(error))),
        on_worker_stop=lambda: log.append("stop"),
        on_terminated=lambda: log.append("terminated"),
    )
    pool.submit(abs, 1)
    pool.submit(fail).exception()
    pool.shutdown()
    tasks = [abs, ((1,), "succeeded", type(None)), fail, ((), "failed", ValueError)]
    assert log == ["initializer", "start", *tasks, "stop", "terminated"]


def test_a_failing_before_hook_fails_the_task_unrun(make_pool):
    pool = make_pool(1, before_task=lambda task: fail("refused"))
    assert str(pool.submit(pytest.fail).exception()) == "refused"


@pytest.mark.parametrize(
    "hook", ["on_worker_start", "after_task", "on_worker_stop", "on_terminated"]
)
def test_any_other_failing_hook_is_reported_and_costs_nothing(make_pool, hook):
    incidents = []
    pool = make_pool(1, on_error=incidents.append, **{hook: lambda *_: fail(hook)})
    assert pool.submit(str, 1).result() == "1"
    pool.shutdown()
    assert [(i.kind, str(i.exception)) for i in incidents] == [("callback", hook)]


def test_a_failing_initializer_breaks_the_pool(make_pool, gate, caplog):
    pool = make_pool(1, initializer=lambda: gate() or fail())
    futures = [pool.submit(pytest.fail) for _ in range(3)]
    gate.open()
    assert all(isinstance(future.exception(), BrokenThreadPool) for future in futures)
    assert pool._broken
    with pytest.raises(BrokenThreadPool):
        pool.submit(pytest.fail)
    assert (caplog.records[0].name, caplog.records[0].levelname) == (
        "concurrent.futures",
        "CRITICAL",
    )


def test_thread_locals_last_from_task_to_task(make_pool):
    local = threading.local()
    pool = make_pool(1, initializer=setattr, initargs=(local, "value", Payload()))
    assert len({pool.submit(lambda: local.value).result() for _ in range(50)}) == 1


def test_running_tasks_have_a_name_a_worker_and_a_stack(make_pool, gate):
    def price_order():
        gate()

    pool = make_pool(2, name="orders")
    pool.submit(price_order)
    pool.options(name="named").submit(price_order)
    gate.await_entry(2)
    tasks = sorted(pool.running_tasks(), key=lambda task: task.worker)
    assert [(t.name, t.worker) for t in tasks] == [
        ("price_order", "orders_0"),
        ("named", "orders_1"),
    ]
    assert [frame.name for frame in tasks[1].stack[:2]] == ["price_order", "__call__"]
    gate.open()
    pool.wait_idle()
    assert pool.running_tasks() == []


def test_the_histograms_time_tasks(pool):
    assert pool.stats().run_time.quantile(0.5) is None
    pool.submit(corepool.sleep, 0.02).result()
    run_time = pool.stats().run_time
    assert run_time.count == pool.stats().queue_wait.count == 1
    assert run_time.sum >= 0.01
    assert [bound >= run_time.max for bound, count in run_time.buckets if count] == [True]
    assert 0 < run_time.quantile(0.5) <= run_time.max


def test_a_subclass_may_use_our_names_for_its_own_state():
    class Service(ThreadPoolExecutor):
        def __init__(self, config):
            self.name, self._max_workers = "mine", 7
            super().__init__(2)
            self.config = self.state = self.stats = self.options = self._pool = config

    with Service("settings") as pool:
        assert list(pool.map(abs, [-1])) == [1]
        assert (pool.name, pool.config, pool._max_workers) == ("mine", "settings", 2)


class Service:
    """Owns a pool whose hooks refer back to it."""

    def __init__(self, stopped):
        self.stopped = stopped
        self.pool = ThreadPoolExecutor(
            2, initializer=self.ignore, on_worker_stop=self.stop, on_error=self.ignore
        )

    def ignore(self, *_):
        pass

    def stop(self):
        self.stopped.set()


def test_a_cycle_through_a_pools_hooks_is_collected_and_the_hooks_still_run():
    stopped = threading.Event()
    service = Service(stopped)
    service.payload = Payload()
    service.future = service.pool.submit(int)
    service.future.result()
    threads, reference = service.pool._threads, weakref.ref(service.payload)
    del service
    assert_collected(reference)
    assert stopped.wait(PATIENCE)
    eventually(lambda: not any(thread.is_alive() for thread in threads))
