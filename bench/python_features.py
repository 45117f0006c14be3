"""Times each of the pool's features from Python, at a small size and at a large one.

Usage: python bench/python_features.py [--rounds N] [WORD ...]

Words pick the rows whose names contain them. Each figure is the median over the rounds, and runs
until the pool is idle. The collector stays on, as in a real program.
"""

import argparse
import gc
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from corepool import CompletionQueue, Future, RejectedError, Supervisor, ThreadPoolExecutor
from python_tasks import identity, submit_then_read

WORKERS = 2
HOUR = 3600
KEYS = 64
PRIORITIES = 8

Work = Callable[[ThreadPoolExecutor, int], object]


@dataclass(frozen=True)
class Feature:
    name: str
    work: Work
    settings: dict[str, Any] = field(default_factory=dict)
    large: int = 200_000
    has_tasks: bool = True
    """Whether each operation leaves one task in the pool's counters."""


def execute(pool: ThreadPoolExecutor, tasks: int) -> None:
    for n in range(tasks):
        try:
            pool.execute(identity, n)
        except RejectedError:
            continue


def spread_over(option: str, values: int) -> Work:
    def work(pool: ThreadPoolExecutor, tasks: int) -> None:
        choices: list[dict[str, Any]] = [{option: value} for value in range(values)]
        submitters = [pool.options(**choice) for choice in choices]
        for n in range(tasks):
            submitters[n % values].execute(identity, n)

    return work


def completion_queue(pool: ThreadPoolExecutor, tasks: int) -> None:
    done: CompletionQueue[int] = CompletionQueue(pool)
    for n in range(tasks):
        done.add(pool.submit(identity, n))
    for _ in range(tasks):
        done.take()


def callbacks(pool: ThreadPoolExecutor, tasks: int) -> None:
    for n in range(tasks):
        pool.submit(identity, n).add_done_callback(id)


def cancel_all(futures: list[Future[int]]) -> None:
    assert all(future.cancel() for future in futures)


def timers(pool: ThreadPoolExecutor, tasks: int) -> None:
    cancel_all([pool.schedule(HOUR, identity, n) for n in range(tasks)])


def cancel(pool: ThreadPoolExecutor, tasks: int) -> None:
    pool.pause()
    cancel_all([pool.submit(identity, n) for n in range(tasks)])
    pool.resume()


def reconfigure(pool: ThreadPoolExecutor, times: int) -> None:
    for n in range(times):
        pool.reconfigure(queue_capacity=n + 1)


def stats(pool: ThreadPoolExecutor, times: int) -> None:
    for _ in range(times):
        assert pool.stats().workers == WORKERS


def create_close(_: ThreadPoolExecutor, times: int) -> None:
    for n in range(times):
        with ThreadPoolExecutor(WORKERS) as pool:
            pool.execute(identity, n)


FEATURES = [
    Feature("execute", execute),
    Feature("submit-read", lambda pool, tasks: submit_then_read(None, pool, tasks)),
    Feature("hand-off", execute, {"queue_capacity": 0, "rejection": "block"}, large=20_000),
    *(
        Feature(policy.replace("_", "-"), execute, {"queue_capacity": 1024, "rejection": policy})
        for policy in ("abort", "caller_runs", "discard", "discard_oldest", "block")
    ),
    Feature("batch", lambda pool, tasks: pool.execute_all([int] * tasks)),
    Feature("invoke-all", lambda pool, tasks: pool.invoke_all([int] * tasks)),
    Feature("completion-queue", completion_queue),
    Feature("callback", callbacks),
    Feature("priority", spread_over("priority", PRIORITIES)),
    Feature("key", spread_over("key", KEYS)),
    Feature("queue-timeout", execute, {"queue_timeout": HOUR}),
    Feature("run-timeout", execute, {"run_timeout": HOUR}),
    Feature("timers", timers),
    Feature("submit-cancel", cancel),
    Feature("reconfigure", reconfigure, large=20_000, has_tasks=False),
    Feature("stats", stats, large=20_000, has_tasks=False),
    Feature("create-close", create_close, large=2_000, has_tasks=False),
]


def nanos_per_operation(feature: Feature, operations: int) -> float:
    with ThreadPoolExecutor(WORKERS, on_error=id, **feature.settings) as pool:
        pool.prestart_all_core_workers()
        gc.collect()
        start = time.perf_counter_ns()
        feature.work(pool, operations)
        pool.wait_idle()
        elapsed = time.perf_counter_ns() - start
        counts = pool.stats()
    assert counts.ended + counts.rejected == (operations if feature.has_tasks else 0), counts
    return elapsed / operations


def nanos_per_scraped_pool(count: int) -> float:
    with ExitStack() as stack:
        pools = [stack.enter_context(ThreadPoolExecutor(1, name=f"p{n}")) for n in range(count)]
        for pool in pools:
            pool.submit(int).result()
        supervisor = stack.enter_context(Supervisor(pools))
        start = time.perf_counter_ns()
        page = supervisor.prometheus()
        elapsed = time.perf_counter_ns() - start
    assert f'"p{count - 1}"' in page
    return elapsed / count


def main() -> None:
    parser = argparse.ArgumentParser(description="Times each of corepool's features.")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    print("| feature | operations | ns an operation |\n|---|--:|--:|")
    rows: list[tuple[str, int, Callable[[int], float]]] = [
        *((each.name, each.large, partial(nanos_per_operation, each)) for each in FEATURES),
        ("scrape", 1_000, nanos_per_scraped_pool),
    ]
    for name, large, measure in rows:
        if arguments.words and not any(word in name for word in arguments.words):
            continue
        for operations in (large // 100, large):
            median = statistics.median(measure(operations) for _ in range(arguments.rounds))
            print(f"| {name} | {operations:,} | {median:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
