import asyncio
import contextvars
import functools
import threading

import corepool
import pytest
from corepool import RejectedError, Supervisor
from support import PATIENCE, fail


def in_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), PATIENCE))

    return run


@in_loop
async def test_run_in_executor_and_wrap_future(pool):
    assert await asyncio.get_running_loop().run_in_executor(pool, pow, 2, 5) == 32
    with pytest.raises(ValueError, match="boom"):
        await asyncio.wrap_future(pool.submit(fail))


@in_loop
async def test_cancelling_a_wrapped_future_cancels_the_task(busy):
    future = busy.submit(pytest.fail)
    asyncio.wrap_future(future).cancel()
    await asyncio.sleep(0)
    assert future.cancelled()


def test_as_the_default_executor_it_serves_to_thread_and_ends_with_the_loop(make_pool):
    pool, variable = make_pool(name="default"), contextvars.ContextVar("variable")

    async def main():
        asyncio.get_running_loop().set_default_executor(pool)
        variable.set("carried")
        return await asyncio.to_thread(lambda: (threading.current_thread().name, variable.get()))

    assert asyncio.run(main()) == ("default_0", "carried")
    assert pool.is_terminated()


@in_loop
async def test_submit_async_gives_results_and_exceptions(pool):
    assert await asyncio.gather(*[pool.submit_async(abs, n) for n in range(2000)]) == [*range(2000)]
    with pytest.raises(ValueError, match="custom"):
        await pool.submit_async(fail, message="custom")
    with pytest.raises(RuntimeError, match="StopIteration"):
        await pool.submit_async(next, iter(()))


def test_submit_async_needs_a_running_loop(pool):
    with pytest.raises(RuntimeError, match="no running event loop"):
        pool.submit_async(pytest.fail)
    assert pool.stats().accepted == 0


@in_loop
async def test_many_results_share_one_wake_up(make_pool):
    pool, loop, wakes = make_pool(1), asyncio.get_running_loop(), []
    wake = loop.call_soon_threadsafe
    loop.call_soon_threadsafe = lambda *args: wakes.append(wake(*args))
    pool.pause()
    awaitables = [pool.submit_async(abs, n) for n in range(100)]
    pool.shutdown()
    assert await asyncio.gather(*awaitables) == list(range(100))
    assert len(wakes) == 1


@in_loop
async def test_cancellation_reaches_queued_and_running_tasks(make_pool, gate):
    pool, seen = make_pool(1), []
    running = pool.submit_async(lambda: (gate(), seen.append(corepool.interrupted())))
    gate.await_entry()
    with pytest.raises(asyncio.TimeoutError):
        await asyncio.wait_for(pool.submit_async(pytest.fail), 0.01)
    running.cancel()
    gate.open()
    pool.shutdown()
    assert (seen, pool.stats().cancelled) == ([True], 2)


@in_loop
async def test_the_pools_own_endings_come_through(busy):
    with pytest.raises(RejectedError, match="expired"):
        await busy.options(queue_timeout=0.01).submit_async(pytest.fail)
    waiting = busy.submit_async(pytest.fail)
    busy.cancel_waiting()
    await asyncio.wait([waiting])
    assert waiting.cancelled()


@pytest.mark.parametrize("policy", ["block", "caller_runs"])
@in_loop
async def test_a_full_pool_neither_blocks_the_loop_nor_reorders(busy, gate, policy):
    busy.reconfigure(queue_capacity=1, rejection=policy)
    ran = []

    def note(n):
        ran.append((n, threading.current_thread() in busy._threads))

    awaitables = [busy.submit_async(note, n) for n in range(50)]
    awaitables.pop(20).cancel()
    await asyncio.sleep(0.01)
    assert (ran, busy.stats().queued) == ([], 1)
    with pytest.raises(RejectedError):
        busy.options(rejection="abort").submit_async(pytest.fail)
    gate.open()
    await asyncio.gather(*awaitables)
    assert ran == [(n, True) for n in range(50) if n != 20]


@in_loop
async def test_a_wait_for_room_ends_with_its_timeout_or_the_pool(busy):
    busy.reconfigure(queue_capacity=0, rejection="block", block_timeout=0.01)
    patient = busy.options(rejection="block").submit_async(pytest.fail)
    with pytest.raises(RejectedError, match="saturated"):
        await busy.submit_async(pytest.fail)
    assert (busy.stats().rejected_saturated, patient.done()) == (1, False)
    busy.shutdown(wait=False)
    with pytest.raises(RejectedError, match="after shutdown"):
        await patient


@in_loop
async def test_a_wait_for_room_follows_a_documents_timeout(busy):
    with Supervisor([busy]) as supervisor:
        supervisor.apply(
            "defaults = {queue_capacity = 0, rejection = 'block', block_timeout = 0.01}"
        )
        with pytest.raises(RejectedError, match="saturated"):
            await busy.submit_async(pytest.fail)


def test_a_task_may_outlive_its_loop(pool, gate, caplog):
    async def main():
        pool.submit_async(gate)

    asyncio.run(main())
    gate.open()
    pool.shutdown()
    assert (pool.stats().succeeded, caplog.get_records("call")) == (1, [])
