import queue
import threading

import pytest
from corepool import Reason, RejectedError, Rejection, ThreadPoolExecutor
from support import PATIENCE, eventually, fail


@pytest.fixture
def make_full(make_pool, gate):
    """Makes a pool with one busy worker and one queued task, and gives that task's future too."""

    def make(**settings):
        pool = make_pool(1, queue_capacity=1, **settings)
        gate.occupy(pool)
        return pool, pool.submit(str, "queued")

    return make


def test_javas_order_is_core_then_queue_then_extra_workers_then_rejection(make_pool, gate):
    pool = make_pool(3, core_workers=1, queue_capacity=2, name="orders")
    seen = []
    for _ in range(5):
        pool.submit(gate)
        seen.append((pool.stats().workers, pool.stats().queued))
    assert seen == [(1, 0), (1, 1), (1, 2), (2, 2), (3, 2)]
    with pytest.raises(RejectedError, match=r"orders.* saturated") as refusal:
        pool.submit(gate)
    assert refusal.value.reason is Reason.SATURATED
    assert isinstance(refusal.value, RuntimeError)
    assert pool.stats().rejected_saturated == 1


def test_eager_growth_starts_workers_before_it_queues(make_pool, gate):
    pool = make_pool(3, core_workers=1, queue_capacity=2, growth="eager")
    gate.occupy(pool, 3)
    assert (pool.stats().active, pool.stats().queued) == (3, 0)


@pytest.mark.parametrize("workers", [2, 16])
def test_tasks_that_wait_for_each_other_get_a_thread_each(make_pool, workers):
    pool = make_pool(workers)
    for _ in range(20):
        barrier = threading.Barrier(workers, timeout=PATIENCE)
        futures = [pool.submit(barrier.wait) for _ in range(workers)]
        assert sorted(future.result() for future in futures) == list(range(workers))


def test_a_worker_is_free_by_the_time_its_result_is_seen(make_pool):
    pool = make_pool(1, queue_capacity=0)
    assert [pool.submit(abs, n).result() for n in range(5000)] == list(range(5000))


def test_caller_runs_runs_on_the_submitter_and_keeps_a_failure_in_the_future(make_full):
    pool, _ = make_full(rejection="caller_runs")
    assert pool.submit(threading.get_ident).result(0) == threading.get_ident()
    assert isinstance(pool.submit(fail).exception(0), ValueError)
    assert pool.stats().caller_ran == 2


def test_a_discarded_task_fails_and_is_not_cancelled(make_full):
    pool, _ = make_full(rejection=Rejection.DISCARD)
    future = pool.submit(pytest.fail)
    assert future.exception(0).reason == future.state() == "discarded"
    assert future.exception(0) is future.exception(0)
    assert not future.cancelled()


def test_discard_oldest_evicts_the_queued_task(make_full, gate):
    pool, oldest = make_full(rejection="discard_oldest")
    newest = pool.submit(str, "newest")
    assert oldest.exception(0).reason == "evicted"
    gate.open()
    assert newest.result() == "newest"


def test_block_waits_for_room(make_full, gate):
    def judge(task, reason):
        threading.Thread(target=gate.open).start()
        return "block"

    pool, queued = make_full(rejection=judge)
    assert pool.submit(queued.done).result() is True


@pytest.mark.parametrize("rejection", ["block", lambda task, reason: "block"])
def test_block_gives_up_after_its_timeout(make_full, rejection):
    pool, _ = make_full(rejection=rejection, block_timeout=0.01)
    with pytest.raises(RejectedError, match="saturated"):
        pool.submit(pytest.fail)


def test_a_callback_sees_the_task_and_the_cause(make_full):
    seen = []
    pool, _ = make_full(rejection=lambda task, reason: seen.append((task, reason)) or "discard")
    pool.options(name="late", tag=7).submit(int, "ff", base=16)
    [(task, reason)] = seen
    assert (task.fn, task.args, task.kwargs) == (int, ("ff",), {"base": 16})
    assert (task.name, task.tag, reason) == ("late", 7, Reason.SATURATED)


def test_a_callbacks_exception_or_bad_verdict_reaches_the_submitter(make_full):
    pool, _ = make_full(rejection=lambda task, reason: fail("from the callback"))
    with pytest.raises(ValueError, match="from the callback"):
        pool.submit(pytest.fail)
    pool.reconfigure(rejection=lambda task, reason: "shrug")
    with pytest.raises(ValueError, match="invalid rejection 'shrug'"):
        pool.submit(pytest.fail)


def test_a_task_can_override_the_policy(make_full):
    pool, _ = make_full(rejection="block")
    with pytest.raises(RejectedError):
        pool.options(rejection="abort").submit(pytest.fail)
    with pytest.raises(RejectedError):
        pool.options(rejection="block", block_timeout=0.01).submit(pytest.fail)


@pytest.mark.parametrize("policy", Rejection)
def test_every_policy_refuses_after_shutdown(make_pool, policy):
    pool = make_pool(1, queue_capacity=1, rejection=policy)
    pool.shutdown()
    with pytest.raises(RejectedError, match=r"^cannot schedule new futures after shutdown$"):
        pool.submit(pytest.fail)


def test_a_refused_thread_refuses_the_task_unless_a_worker_exists(make_pool, gate):
    pool = make_pool(2, thread_factory=lambda target, name: fail("no threads"))
    with pytest.raises(RejectedError, match="no threads") as refusal:
        pool.submit(pytest.fail)
    assert (refusal.value.reason, pool.stats().workers) == ("no_worker", 0)

    pool.reconfigure(thread_factory=None)
    gate.occupy(pool)
    pool.reconfigure(thread_factory=lambda target, name: fail())
    future = pool.submit(str, 1)
    gate.open()
    assert future.result() == "1"


def test_spare_workers_retire_and_leave_threading(make_pool, gate):
    pool = make_pool(3, core_workers=1, keep_alive=0.01, thread_name_prefix="spare")
    gate.occupy(pool, 3)
    gate.open()
    eventually(lambda: sum(t.name.startswith("spare_") for t in threading.enumerate()) == 1)
    pool.reconfigure(allow_core_timeout=True)
    eventually(lambda: pool.stats().workers == 0)
    eventually(lambda: not any(thread.is_alive() for thread in pool._threads))
    assert (pool.submit(str, 1).result(), pool.stats().largest) == ("1", 3)
    assert len(pool._threads) == 1


def test_prestart(make_pool):
    pool = make_pool(8, core_workers=3)
    assert pool.prestart_core_worker() is True
    assert pool.prestart_all_core_workers() == 2
    assert pool.prestart_core_worker() is False
    assert len(pool._threads) == 3


def test_swapping_in_a_bounded_standard_queue_gives_back_pressure():
    class Bounded(ThreadPoolExecutor):
        def __init__(self, maxsize):
            super().__init__(2)
            self._work_queue = queue.Queue(maxsize)

    with Bounded(5) as pool:
        assert (pool.config.queue_capacity, pool.config.rejection) == (5, "block")
        with pytest.raises(TypeError, match="priority"):
            pool._work_queue = queue.PriorityQueue()
