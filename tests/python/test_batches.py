"""`map`, `map_unordered`, batches and completion queues."""

import itertools
import select
import weakref
from functools import partial

import corepool
import pytest
from corepool import AllFailedError, BatchRejectedError, ThreadPoolExecutor
from support import Payload, assert_collected, fail


@pytest.mark.parametrize("buffersize", [None, 1, 3, 1000])
def test_map_keeps_order_and_stops_at_the_shortest_input(pool, buffersize):
    results = pool.map(pow, range(200), itertools.repeat(2), buffersize=buffersize, chunksize=7)
    assert list(results) == [n * n for n in range(200)]


@pytest.mark.parametrize("method", ["map", "map_unordered"])
def test_a_buffer_keeps_endless_input_lazy(pool, method):
    source = itertools.count()
    results = getattr(pool, method)(abs, source, buffersize=5)
    assert pool.stats().accepted == 5
    assert len(set(itertools.islice(results, 100))) == 100
    assert next(source) <= 105


@pytest.mark.parametrize("method", ["map", "map_unordered"])
def test_bad_buffer_sizes_and_empty_input(pool, method):
    with pytest.raises(ValueError, match="buffersize"):
        getattr(pool, method)(abs, [], buffersize=0)
    with pytest.raises(TypeError, match="buffersize"):
        getattr(pool, method)(abs, [], buffersize=2.0)
    assert list(getattr(pool, method)(abs, [])) == []


@pytest.mark.parametrize("method", ["map", "map_unordered"])
def test_a_timeout_cancels_every_remaining_task(busy, method):
    with pytest.raises(corepool.TimeoutError):
        next(getattr(busy, method)(pytest.fail, "abc", timeout=0.01))
    assert busy.stats().cancelled == 3


@pytest.mark.parametrize("method", ["map", "map_unordered"])
@pytest.mark.parametrize("ending", ["exception", "close"])
def test_leaving_early_cancels_the_rest(make_pool, gate, method, ending):
    pool = make_pool(1)
    first = fail if ending == "exception" else int
    results = getattr(pool, method)(lambda f: f(), [first, gate, pytest.fail, pytest.fail])
    gate.await_entry()
    if ending == "exception":
        with pytest.raises(ValueError, match="boom"):
            next(results)
    else:
        next(results)
        results.close()
    assert pool.stats().cancelled == 2


def test_a_tasks_stop_iteration_does_not_end_the_map_quietly(pool):
    with pytest.raises(RuntimeError):
        list(pool.map(next, [iter(())]))


@pytest.mark.parametrize("method", ["map", "map_unordered"])
def test_results_are_not_kept(pool, method):
    results = getattr(pool, method)(lambda _: Payload(), range(3))
    assert_collected(weakref.ref(next(results)))
    assert len(list(results)) == 2


def test_map_goes_through_a_replaced_submit():
    class Doubling(ThreadPoolExecutor):
        def submit(self, fn, n):
            return super().submit(fn, 2 * n)

    with Doubling() as subclassed, ThreadPoolExecutor() as patched:
        assert list(subclassed.map(str, [1, 2])) == ["2", "4"]
        patched.submit = subclassed.submit
        assert list(patched.map(str, [3], buffersize=1)) == ["6"]


def test_map_unordered_yields_what_is_ready(pool, gate):
    results = pool.map_unordered(lambda f: f(), [partial(gate, "slow"), partial(str, "quick")])
    assert next(results) == "quick"
    gate.open()
    assert list(results) == ["slow"]


@pytest.mark.parametrize("capacity", [0, 1, 50])
def test_map_unordered_fits_a_bounded_pool_by_default(make_pool, capacity):
    pool = make_pool(2, queue_capacity=capacity)
    assert sorted(pool.map_unordered(abs, range(3000))) == list(range(3000))


def test_submit_all_and_execute_all(pool):
    futures = pool.submit_all(partial(abs, n) for n in range(2000))
    assert [future.result() for future in futures] == list(range(2000))
    seen = []
    pool.execute_all(partial(seen.append, n) for n in range(5))
    pool.wait_idle()
    assert sorted(seen) == list(range(5))


def test_a_refused_batch_says_which_tasks_were_accepted(busy, gate):
    busy.reconfigure(queue_capacity=2)
    tasks = [partial(abs, n) for n in range(5)]
    with pytest.raises(BatchRejectedError, match="2 of 5") as raised:
        busy.submit_all(tasks)
    assert (raised.value.reason, raised.value.refused) == ("saturated", tasks[2:])
    gate.open()
    assert [future.result() for future in raised.value.accepted] == [0, 1]


def test_invoke_all_gives_settled_futures_in_order(pool):
    first, second = pool.invoke_all([fail, partial(str, 1)])
    assert (type(first.exception(0)), second.result(0)) == (ValueError, "1")
    assert pool.invoke_all([]) == []


def test_invoke_all_cancels_what_is_unfinished_at_its_deadline(pool, gate):
    assert [future.cancelled() for future in pool.invoke_all([gate, gate], 0.01)] == [True, True]


def test_invoke_any_returns_the_first_success_and_interrupts_the_rest(pool):
    assert pool.invoke_any([partial(corepool.sleep, 3600), fail, partial(str, 1)]) == "1"
    assert pool.wait_idle()


def test_invoke_any_gives_every_error(pool, gate):
    with pytest.raises(AllFailedError) as raised:
        pool.invoke_any([partial(fail, "a"), partial(fail, "b")])
    assert [str(error) for error in raised.value.exceptions] == ["a", "b"]
    with pytest.raises(corepool.TimeoutError):
        pool.invoke_any([gate], timeout=0.01)
    with pytest.raises(ValueError, match="at least one"):
        pool.invoke_any([])


def test_a_completion_queue_yields_futures_as_they_end(pool, gate):
    done = corepool.CompletionQueue(pool)
    slow, timer = pool.submit(gate), pool.schedule(3600, int)
    done.add(slow)
    done.add(timer)
    assert (len(done), done.poll(), select.select([done], [], [], 0)[0]) == (2, None, [])
    with pytest.raises(corepool.TimeoutError):
        done.take(0.01)
    timer.cancel()
    assert select.select([done], [], [], 0)[0] == [done]
    gate.open()
    assert list(done) == [timer, slow]
