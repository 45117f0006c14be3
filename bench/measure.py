"""Running contestants side by side, and the conditions to run them under."""

from __future__ import annotations

import os
import random
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from contestants import PLAIN_THREADS, Cell, Contestant, stop_all

ROUNDS = int(os.environ.get("ROUNDS", "7"))
CPUS = os.sched_getaffinity(0)


@dataclass(frozen=True)
class Figure:
    """The median of some rounds, and half their interquartile range as a share of it."""

    median: float
    spread: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Figure:
        low, median, high = statistics.quantiles(values, n=4, method="inclusive")
        return cls(median, (high - low) / 2 / median if median else 0)

    def __str__(self) -> str:
        digits = 1 if self.median < 100 else 0
        return f"{self.median:,.{digits}f} ±{self.spread:.0%}"


@dataclass(frozen=True)
class Result:
    """Nanoseconds a task."""

    name: str
    wall: Figure
    cpu: Figure


def compare(
    cell: Cell, contestants: Sequence[Contestant], rounds: int = ROUNDS, per_task: bool = True
) -> dict[Contestant, Result]:
    """Gives each contestant a turn in every round. The first round only warms up."""
    turns: dict[Contestant, list[tuple[float, float]]] = {each: [] for each in contestants}
    for _ in range(rounds + 1):
        # Some pools are still busy just after their turn, so nobody always follows the same one.
        for contestant in random.sample(contestants, len(contestants)):
            turns[contestant].append(contestant.run(cell))
    tasks = cell.tasks if per_task else 1
    return {
        contestant: Result(
            contestant.name,
            Figure.of([wall / tasks for wall, _ in answers[1:]]),
            Figure.of([cpu / tasks for _, cpu in answers[1:]]),
        )
        for contestant, answers in turns.items()
    }


def body_lasting(nanoseconds: float) -> int:
    """The rounds of arithmetic that take this long here."""
    rounds = 1_000_000
    best = min(PLAIN_THREADS.run(Cell("execute", 1, 1, 10, rounds))[0] for _ in range(5))
    return round(nanoseconds * rounds * 10 / best)


@contextmanager
def machine(condition: str) -> Iterator[None]:
    """`quiet`, `busy` (a spinning process on every CPU) or `one CPU`."""
    stop_all()
    spin = [sys.executable, "-c", "while True: pass"]
    hogs = [subprocess.Popen(spin) for _ in CPUS if condition == "busy"]
    os.sched_setaffinity(0, {min(CPUS)} if condition == "one CPU" else CPUS)
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
        stop_all()
        os.sched_setaffinity(0, CPUS)
