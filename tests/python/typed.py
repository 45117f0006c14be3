"""mypy checks this file, and nothing runs it. Each `ignore` is an error that it must find."""

import asyncio
import concurrent.futures
from datetime import timedelta

import corepool
from typing_extensions import assert_type


def repeat(text: str, times: int = 1) -> str:
    return text * times


async def use(pool: corepool.ThreadPoolExecutor) -> None:
    future = assert_type(pool.submit(repeat, "a", times=2), corepool.Future[str])
    assert_type(future.result(timedelta(seconds=1)), str)
    assert_type(await asyncio.wrap_future(future), str)
    assert_type(await pool.submit_async(repeat, "a"), str)
    assert_type(pool.options(priority=1).schedule(1.5, repeat, "a"), corepool.Future[str])
    assert_type(next(pool.map(repeat, "ab", buffersize=2)), str)
    assert_type(pool.invoke_any([lambda: 1]), int)
    assert_type(next(corepool.as_completed([future])).result(), str)
    assert_type(pool.config.max_workers, int)
    pool.reconfigure(rejection="block", growth=corepool.Growth.EAGER)

    standard: concurrent.futures.ThreadPoolExecutor = pool
    standard.shutdown()

    pool.submit(repeat, 1)  # type: ignore[arg-type]
    pool.reconfigure(rejection="blocks")  # type: ignore[arg-type]
    corepool.ThreadPoolExecutor(queue_capasity=1)  # type: ignore[call-arg]
