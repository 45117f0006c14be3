"""Times corepool's executor beside the standard library's, taking turns in one run.

Usage: python bench/python_tasks.py [--rounds N] [WORD ...]

Words pick the rows whose names contain them. Each figure is the median over the rounds, with half
the range between the fastest and the slowest round. The collector stays on, as in a real program.
"""

import argparse
import asyncio
import concurrent.futures
import gc
import hashlib
import os
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import corepool

TASKS = 50_000
PENDING_TASKS = 200_000
BUFFER = bytes(1 << 20)
SIDES: dict[str, Any] = {"standard": concurrent.futures, "corepool": corepool}

Job = Callable[[Any, ThreadPoolExecutor, int], object]
"""Given the module that the pool is from, the pool and a number of tasks, runs them all."""


@dataclass(frozen=True)
class Row:
    name: str
    target: str
    measure: Callable[[str], float]
    unit: str = "ns"


def identity(value: int) -> int:
    return value


def submit_then_read(
    _: Any, pool: ThreadPoolExecutor, tasks: int, work: Callable[[int], object] = identity
) -> None:
    for future in [pool.submit(work, n) for n in range(tasks)]:
        future.result()


def map_all(_: Any, pool: ThreadPoolExecutor, tasks: int) -> None:
    list(pool.map(identity, range(tasks)))


def one_at_a_time(_: Any, pool: ThreadPoolExecutor, tasks: int) -> None:
    for n in range(tasks):
        pool.submit(identity, n).result()


def own_as_completed(module: Any, pool: ThreadPoolExecutor, tasks: int) -> None:
    for future in module.as_completed([pool.submit(identity, n) for n in range(tasks)]):
        future.result()


def own_wait(module: Any, pool: ThreadPoolExecutor, tasks: int) -> None:
    module.wait([pool.submit(identity, n) for n in range(tasks)])


def standard_as_completed(_: Any, pool: ThreadPoolExecutor, tasks: int) -> None:
    own_as_completed(concurrent.futures, pool, tasks)


def gather(_: Any, pool: ThreadPoolExecutor, tasks: int) -> None:
    async def main() -> None:
        submit: Callable[..., asyncio.Future[int]]
        if isinstance(pool, corepool.ThreadPoolExecutor):
            submit = pool.submit_async
        else:
            submit = partial(asyncio.get_running_loop().run_in_executor, pool)
        await asyncio.gather(*[submit(identity, n) for n in range(tasks)])

    asyncio.run(main())


def nap(_: int) -> None:
    time.sleep(0.001)


def hash_buffer(_: int) -> bytes:
    return hashlib.sha256(BUFFER).digest()


def echo(address: tuple[str, int], _: int) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(30)
        client.sendto(b"ping", address)
        client.recv(16)


@contextmanager
def echo_server() -> Iterator[tuple[str, int]]:
    """In a process of its own, so that it does not compete for this one's GIL."""
    serve = "import socket\ns = socket.socket(fileno=0)\nwhile True: s.sendto(*s.recvfrom(16))"
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        with subprocess.Popen([sys.executable, "-c", serve], stdin=server.fileno()) as process:
            try:
                yield server.getsockname()
            finally:
                process.terminate()


def nanos_per_task(job: Job, tasks: int, workers: int, side: str) -> float:
    module = SIDES[side]
    with module.ThreadPoolExecutor(workers) as pool:
        everyone = threading.Barrier(workers)
        for future in [pool.submit(everyone.wait) for _ in range(workers)]:
            future.result()
        gc.collect()
        start = time.perf_counter_ns()
        job(module, pool, tasks)
        return (time.perf_counter_ns() - start) / tasks


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def bytes_per_pending_task_here(side: str) -> float:
    release = threading.Event()
    with SIDES[side].ThreadPoolExecutor(4) as pool:
        for _ in range(4):
            pool.submit(release.wait)
        before = resident_bytes()
        futures = [pool.submit(identity, 0) for _ in range(PENDING_TASKS)]
        grown = resident_bytes() - before
        pool.shutdown(wait=False, cancel_futures=True)
        release.set()
    return grown / len(futures)


def bytes_per_pending_task(side: str) -> float:
    """In a new process, whose heap has no freed memory to reuse."""
    return float(subprocess.check_output([sys.executable, __file__, "--memory-of", side]))


def all_rows(address: tuple[str, int]) -> Iterator[Row]:
    def timed(name: str, target: str, job: Job, tasks: int = TASKS, workers: int = 4) -> Row:
        measure = partial(nanos_per_task, job, tasks, workers)
        return Row(f"{name}, {workers} workers", target, measure)

    yield timed("submit, then read", "20x", submit_then_read, workers=2)
    yield timed("submit, then read", "25x", submit_then_read)
    yield timed("submit, then read", "20x", submit_then_read, workers=8)
    yield timed("map", "40x", map_all)
    yield timed("one at a time", "10x", one_at_a_time, tasks=10_000)
    yield timed("own as_completed", "15x", own_as_completed)
    yield timed("own wait", "15x", own_wait)
    yield timed("standard as_completed", "2x", standard_as_completed)
    yield timed("asyncio gather", "4x", gather, tasks=20_000)
    yield Row("memory per pending task", "5x", bytes_per_pending_task, "B")
    for workers in (4, 64):
        blocking: list[tuple[str, Callable[[int], object], int]] = [
            ("sleep 1 ms", nap, 100 * workers),
            ("hash 1 MiB", hash_buffer, 400),
            ("loopback echo", partial(echo, address), 5_000),
        ]
        for name, work, tasks in blocking:
            yield timed(name, "1x", partial(submit_then_read, work=work), tasks, workers)


def summary(samples: list[float], unit: str) -> str:
    median = statistics.median(samples)
    return f"{median:>11,.0f} {unit:<2} ±{(max(samples) - min(samples)) / 2 / median:>4.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Times corepool beside the standard executor.")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--memory-of", choices=SIDES, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.memory_of:
        print(bytes_per_pending_task_here(arguments.memory_of))
        return

    has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
    print(f"CPython {sys.version.split()[0]}, GIL {'on' if has_gil else 'off'}, per task")
    print(f"{'':<34}{'standard':>20}{'corepool':>22}{'ratio':>9}{'target':>8}")
    with echo_server() as address:
        for row in all_rows(address):
            if arguments.words and not any(word in row.name for word in arguments.words):
                continue
            samples: dict[str, list[float]] = {side: [] for side in SIDES}
            for turn in range(arguments.rounds):
                for side in sorted(SIDES, reverse=turn % 2 == 0):
                    samples[side].append(row.measure(side))
            standard, ours = samples.values()
            ratio = statistics.median(standard) / statistics.median(ours)
            figures = f"{summary(standard, row.unit)}  {summary(ours, row.unit)}"
            print(f"{row.name:<34}{figures}{ratio:>8.2f}x{row.target:>8}", flush=True)


if __name__ == "__main__":
    main()
