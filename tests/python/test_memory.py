import contextlib
import weakref

import corepool
import pytest
from support import Payload, assert_collected, run_script


def through_the_result(pool, payload):
    payload.future = pool.submit(lambda: payload)
    payload.future.result()


def through_the_traceback(pool, payload):
    future = pool.submit(int, "x")
    with contextlib.suppress(ValueError):
        future.result()


def through_an_attribute(pool, payload):
    payload.future = pool.submit(int)
    payload.future.payload = payload


def through_an_imposed_result(pool, payload):
    payload.future = pool.schedule(3600, int)
    payload.future.set_result(payload)


def through_a_completion_queue(pool, payload):
    payload.done = corepool.CompletionQueue(pool)
    payload.done.add(pool.submit(lambda: payload))


def through_a_map(pool, payload):
    payload.results = pool.map_unordered(lambda _: payload, range(3))
    next(payload.results)


def through_a_pool(_, payload):
    payload.pool = corepool.ThreadPoolExecutor(queue_capacity=1, rejection=lambda *_: payload)
    payload.submitter = payload.pool.options(priority=1)
    payload.submitter.submit(int).result()


@pytest.mark.parametrize(
    "make_cycle", [value for name, value in dict(globals()).items() if name.startswith("through_")]
)
def test_a_cycle_is_collected(pool, make_cycle):
    payload = Payload()
    reference = weakref.ref(payload)
    make_cycle(pool, payload)
    del payload
    assert_collected(reference)


def growth_in_bytes(step, rounds):
    """How much a new process grows over `rounds` of `step`, after a tenth as many to warm up."""
    result = run_script(
        f"""
        import asyncio, concurrent.futures, os
        import corepool

        def resident():
            with open("/proc/self/statm") as statm:
                return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        async def gather():
            await asyncio.gather(*[pool.submit_async(abs, n) for n in range(1000)])

        def step():
            {step}

        pool = corepool.ThreadPoolExecutor(4, on_error=id)
        far = pool.schedule(3600, int)
        for _ in range({rounds} // 10):
            step()
        before = resident()
        for _ in range({rounds}):
            step()
        print(resident() - before)
        far.cancel()
        """
    )
    return int(result.stdout)


def test_memory_is_flat_over_ten_million_tasks():
    assert growth_in_bytes("sum(pool.map(abs, range(1000, 2000)))", 10_000) < 4 << 20


@pytest.mark.parametrize(
    ("step", "rounds"),
    [
        ("[pool.execute(int, 'x' * 99) for _ in range(1000)]; pool.wait_idle()", 100),
        ("pool.schedule(3600, dict, a=[]).cancel()", 200_000),
        ("corepool.wait([far], 0, corepool.FIRST_COMPLETED)", 200_000),
        ("concurrent.futures.wait([pool.submit(int) for _ in range(1000)])", 100),
        ("asyncio.run(gather())", 100),
        ("corepool.ThreadPoolExecutor(on_error=id).shutdown()", 10_000),
    ],
)
def test_memory_is_flat_on_the_other_paths(step, rounds):
    assert growth_in_bytes(step, rounds) < 4 << 20
