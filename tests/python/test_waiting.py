"""`wait` and `as_completed`, ours and the standard ones, over both kinds of future."""

import concurrent.futures
import random
import threading
import weakref

import corepool
import pytest
from corepool import FIRST_COMPLETED, FIRST_EXCEPTION
from support import PATIENCE, assert_collected, fail


@pytest.fixture(params=[corepool, concurrent.futures], ids=["ours", "standard"])
def module(request):
    return request.param


def test_wait_for_all(module, pool, gate):
    quick, slow = pool.submit(int), pool.submit(gate)
    quick.result()
    assert module.wait([quick, slow, slow], 0.01) == ({quick}, {slow})
    gate.open()
    assert module.wait(iter([quick, slow])) == ({quick, slow}, set())
    assert module.wait([]) == (set(), set())


def test_wait_for_the_first(module, pool, gate):
    slow, soon = pool.submit(gate), pool.schedule(0.01, int)
    for _ in "before", "after":
        assert module.wait([slow, soon], return_when=FIRST_COMPLETED) == ({soon}, {slow})


def test_wait_for_the_first_exception(module, pool, gate):
    slow, fine, cancelled = pool.submit(gate), pool.submit(int), pool.schedule(3600, int)
    fine.result()
    cancelled.cancel()
    failing = pool.schedule(0.01, fail)
    result = module.wait([slow, fine, cancelled, failing], return_when=FIRST_EXCEPTION)
    assert (result.done, result.not_done) == ({fine, cancelled, failing}, {slow})
    assert failing.exception()
    with pytest.raises(ValueError, match="Invalid return condition"):
        module.wait([slow], return_when="SOMETIME")


@pytest.mark.parametrize("end", ["cancel", "expire", "evict", "hand back"])
def test_a_task_that_never_runs_wakes_its_waiters(module, busy, end):
    busy.reconfigure(queue_capacity=1, rejection="discard_oldest")
    future = busy.options(queue_timeout=0.02 if end == "expire" else None).submit(pytest.fail)
    ends = {
        "cancel": future.cancel,
        "expire": int,
        "evict": lambda: busy.submit(int),
        "hand back": busy.shutdown_now,
    }
    ender = threading.Timer(0.02, ends[end])
    ender.start()
    assert module.wait([future], PATIENCE).done == {future}
    assert future.cancelled() or isinstance(future.exception(), corepool.RejectedError)
    ender.join()


def test_as_completed_gives_each_once_in_finishing_order(module, pool):
    timers = [pool.schedule(3600, int) for _ in range(4)]
    timers[2].cancel()
    completed = module.as_completed(timers * 2)
    assert next(completed) is timers[2]
    for index in 3, 0, 1:
        timers[index].cancel()
    assert list(completed) == [timers[3], timers[0], timers[1]]


def test_as_completed_times_out(module, pool, gate):
    quick, slow = pool.submit(int), pool.submit(gate)
    quick.result()
    completed = module.as_completed([slow, quick], timeout=0.01)
    assert next(completed) is quick
    with pytest.raises(corepool.TimeoutError, match=r"^1 \(of 2\) futures unfinished$"):
        next(completed)


def test_as_completed_keeps_no_future_that_it_has_yielded(module, pool):
    completed = module.as_completed(pool.schedule(delay, int) for delay in (0, 0.02, 3600))
    for _ in range(2):
        assert_collected(weakref.ref(next(completed)))


def test_both_kinds_of_future_mix(module, pool):
    with concurrent.futures.ThreadPoolExecutor(2) as standard:
        futures = [(pool, standard)[n % 2].submit(abs, n) for n in range(200)]
        assert sorted(f.result() for f in module.as_completed(futures)) == list(range(200))
        assert module.wait(futures).done == set(futures)


@pytest.mark.usefixtures("restless")
def test_no_wake_up_is_lost_or_doubled_while_futures_end(module, pool, make_pool):
    def watch(seed):
        chance = random.Random(seed)
        for _ in range(200):
            futures = [pool.submit(abs, n) for n in range(chance.randrange(1, 8))]
            chance.choice(futures).cancel()
            if chance.random() < 0.5:
                assert all(f.done() for f in module.wait(futures, PATIENCE).done | set(futures))
            else:
                assert len(list(module.as_completed(futures, PATIENCE))) == len(futures)

    list(make_pool(3).map(watch, range(3)))


@pytest.mark.usefixtures("restless")
def test_a_future_whose_result_was_seen_is_done_for_every_waiter(module, pool):
    for _ in range(1000):
        future = pool.submit(int)
        module.wait([future], 0)
        future.result()
        assert module.wait([future], 0).done == {future}
