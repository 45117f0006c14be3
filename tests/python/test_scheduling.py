"""Timers, deadlines, priorities, keys, pausing and nested waits."""

import itertools
import math
import threading
import time
from datetime import timedelta

import corepool
import pytest
from corepool import RejectedError, RunTimeoutError
from support import PATIENCE, Gate, eventually, fail


@pytest.mark.parametrize("delay", [0.03, timedelta(milliseconds=30)])
def test_a_timer_is_never_early(pool, delay):
    start = time.monotonic()
    assert pool.schedule(delay, time.monotonic).result() - start >= 0.03


def test_a_nearer_timer_overtakes_and_keywords_reach_the_task(make_pool):
    pool = make_pool(1)
    far = pool.schedule(3600, pytest.fail)
    assert pool.schedule(-1, dict, delay=5, fn=6).result() == {"delay": 5, "fn": 6}
    assert not far.done()


def test_a_pending_timer_shows_its_delay_and_goes_when_cancelled(pool):
    timer = pool.schedule(3600, pytest.fail)
    assert 3000 < timer.remaining_delay() <= 3600
    assert (timer.state(), pool.stats().scheduled) == ("scheduled", 1)
    assert timer.cancel()
    assert pool.stats().scheduled == 0
    assert pool.submit(int).remaining_delay() is None
    assert pool.schedule(math.inf, pytest.fail).cancel()


def test_a_due_timer_is_not_lost_to_a_full_queue(make_pool, gate):
    pool = make_pool(1, queue_capacity=0)
    gate.occupy(pool)
    timer = pool.schedule(0, str, 1)
    eventually(lambda: timer.state() == "queued")
    assert timer.remaining_delay() <= 0
    gate.open()
    assert timer.result() == "1"


def test_timers_past_the_limit_and_bad_times_are_refused(make_pool):
    pool = make_pool(max_timers=1)
    pool.schedule(3600, int)
    with pytest.raises(RejectedError) as refusal:
        pool.schedule(3600, int)
    assert refusal.value.reason == "too_many_timers"
    with pytest.raises(ValueError, match="invalid delay nan"):
        pool.schedule(math.nan, int)
    for period in 0, -1:
        with pytest.raises(ValueError, match=f"invalid period {period}"):
            pool.schedule_at_fixed_rate(0, period, int)


@pytest.mark.parametrize("method", ["schedule_at_fixed_rate", "schedule_with_fixed_delay"])
def test_a_periodic_task_repeats_until_it_is_cancelled(pool, method):
    runs = threading.Semaphore(0)
    future = getattr(pool, method)(0, 0.001, runs.release, n=1)
    assert all(runs.acquire(timeout=PATIENCE) for _ in range(5))
    assert future.cancel()
    assert future.wait_stopped()
    assert pool.stats().periodic_runs >= 5
    assert pool.stats().scheduled == 0


PERIOD = 0.05


def next_due_after_a_late_run(pool, schedule):
    """Holds the first run for over two periods. Gives the earliest and the latest that the next
    due time can be, counted from the release."""
    gate = Gate()
    future = schedule(0, PERIOD, gate)
    gate.await_entry()
    pool.pause()
    time.sleep(2.5 * PERIOD)
    released = time.monotonic()
    gate.open()
    eventually(lambda: not future.running())
    before, delay, after = time.monotonic(), future.remaining_delay(), time.monotonic()
    future.cancel()
    pool.resume()
    return before + delay - released, after + delay - released


def test_a_fixed_rate_catches_up_and_the_other_policies_do_not(pool):
    def latest(policy):
        schedule = pool.options(missed_runs=policy).schedule_at_fixed_rate
        return next_due_after_a_late_run(pool, schedule)[1]

    assert next_due_after_a_late_run(pool, pool.schedule_at_fixed_rate)[0] < 0
    assert pool.stats().missed_runs > 0
    assert latest("skip") >= 0
    assert latest("rebase") >= PERIOD
    assert next_due_after_a_late_run(pool, pool.schedule_with_fixed_delay)[1] >= PERIOD


def test_a_periodic_failure_is_reported_and_stops_the_task_unless_told_otherwise(make_pool):
    reports = threading.Semaphore(0)
    pool = make_pool(on_error=lambda incident: reports.release())
    assert isinstance(pool.schedule_at_fixed_rate(0, 0.001, fail).exception(), ValueError)
    assert reports.acquire(blocking=False)
    assert pool.stats().periodic_failures == 1

    stubborn = pool.options(on_failure="keep_going").schedule_at_fixed_rate(0, 0.001, fail)
    assert all(reports.acquire(timeout=PATIENCE) for _ in range(3))
    assert stubborn.cancel()


def test_by_default_shutdown_keeps_one_shot_timers_and_ends_periodic_ones(pool):
    once, again = pool.schedule(0.02, str, 1), pool.schedule_at_fixed_rate(3600, 1, int)
    pool.shutdown()
    assert (once.result(0), again.cancelled()) == ("1", True)


def test_both_shutdown_policies_can_be_reversed(make_pool):
    pool = make_pool(run_delayed_after_shutdown=False, continue_periodic_after_shutdown=True)
    once, again = pool.schedule(3600, int), pool.schedule_at_fixed_rate(3600, 1, int)
    pool.shutdown(wait=False)
    assert (once.cancelled(), again.done()) == (True, False)


def test_a_task_expires_in_the_queue_while_every_worker_is_stuck(busy):
    told = threading.Event()
    busy.reconfigure(queue_timeout=0.01)
    expiring, patient = busy.submit(pytest.fail), busy.options(queue_timeout=None).submit(int)
    expiring.add_done_callback(lambda future: told.set())
    assert told.wait(PATIENCE)
    assert expiring.exception().reason == "expired"
    assert not patient.done()


def test_a_run_timeout_fails_the_future_while_the_worker_stays_busy(make_pool, gate):
    pool, seen = make_pool(1), []
    future = pool.options(run_timeout=0.01).submit(
        lambda: (gate(), seen.append(corepool.interrupted()))
    )
    with pytest.raises(RunTimeoutError) as raised:
        future.result()
    assert not isinstance(raised.value, corepool.TimeoutError)
    assert (pool.stats().active, pool.stats().timed_out) == (1, 1)
    gate.open()
    future.wait_stopped()
    assert seen == [True]


def test_a_due_timer_can_start_a_worker(make_pool, gate):
    pool = make_pool(2)
    gate.occupy(pool)
    assert pool.schedule(0.01, threading.current_thread).result().name.endswith("_1")


def test_higher_priorities_start_first_and_equals_in_order(busy, gate):
    order = []
    for label, priority in ("a", 0), ("b", -1), ("c", 5), ("d", 0), ("e", 5):
        busy.options(priority=priority).execute(order.append, label)
    gate.open()
    busy.shutdown()
    assert "".join(order) == "ceadb"


@pytest.mark.parametrize("key", ["a", b"a", 7, -7, 2**80, ("a", 1), "\ud800"])
def test_equal_keys_take_turns_and_others_do_not_wait(pool, gate, key):
    gate.occupy(pool.options(key=key))
    follower = pool.options(key=key).submit(str, 1)
    for other in {"a", b"a", 7, "7", ("a",), ("a", 1), ("a1",), ("a", "1")} - {key}:
        assert pool.options(key=other).submit(str, 2).result() == "2"
    assert follower.state() == "queued"
    gate.open()
    assert follower.result() == "1"


def test_a_key_keeps_submission_order_past_failures(pool):
    order, keyed = [], pool.options(key="account")
    futures = [keyed.submit(lambda n: order.append(n) or fail(), n) for n in range(500)]
    assert all(future.exception() for future in futures)
    assert order == list(range(500))


def test_options_build_on_each_other(pool):
    future = pool.options(name="job", tag=1).options(tag=2).submit(int)
    assert (future.task_name(), future.task_tag()) == ("job", 2)


def test_nothing_starts_while_paused(pool):
    pool.pause()
    future = pool.submit(str, 1)
    assert pool.wait_idle(0.02) is False
    assert (future.state(), pool.stats().paused) == ("queued", True)
    pool.resume()
    assert future.result() == "1"


WAYS_TO_WAIT = {
    "result": lambda pool, f, ns: [x.result() for x in [pool.submit(f, n) for n in ns]],
    "map": lambda pool, f, ns: pool.map(f, ns),
    "map_unordered": lambda pool, f, ns: pool.map_unordered(f, ns),
    "wait": lambda pool, f, ns: [
        x.result(0) for x in corepool.wait([pool.submit(f, n) for n in ns]).done
    ],
    "as_completed": lambda pool, f, ns: [
        x.result(0) for x in corepool.as_completed([pool.submit(f, n) for n in ns])
    ],
}


@pytest.mark.parametrize(("workers", "way"), list(itertools.product([1, 3], WAYS_TO_WAIT)))
def test_recursive_fibonacci_returns(make_pool, workers, way):
    pool = make_pool(workers)

    def fibonacci(n):
        return n if n < 2 else sum(WAYS_TO_WAIT[way](pool, fibonacci, [n - 1, n - 2]))

    assert pool.submit(fibonacci, 12).result(PATIENCE) == 144


def test_waits_that_nest_too_deep_raise(make_pool):
    pool = make_pool(1, on_error=lambda incident: None)

    def descend(depth):
        return depth and pool.submit(descend, depth - 1).result()

    with pytest.raises(RecursionError):
        pool.submit(descend, 1000).result()
