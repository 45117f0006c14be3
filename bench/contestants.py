"""The pools under test, and the programs that run them on request."""

from __future__ import annotations

import subprocess
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build" / "bench"

RUST = (str(BUILD / "rust/release/corepool-bench"),)
COREPOOL = (str(BUILD / "corepool"),)
DEBIAN = (str(BUILD / "debian_peers"),)
CONDA = (str(BUILD / "conda_peers"),)
# The throughput collector, with a heap that never has to grow.
JAVA_TUNING = ("-XX:+UseParallelGC", "-Xms3g", "-Xmx3g", "-XX:+AlwaysPreTouch")
JAVA_PEERS = ("-cp", str(BUILD), "Peers")


@dataclass(frozen=True)
class Cell:
    """One piece of work. `body` is rounds of arithmetic or, if negative, microseconds of sleep."""

    workload: str
    workers: int
    submitters: int
    tasks: int
    body: int = 0


_processes: dict[Contestant, subprocess.Popen[str]] = {}


def stop_all() -> None:
    """Ends every contestant's process. The next request starts a fresh one."""
    while _processes:
        _processes.popitem()[1].communicate()


@dataclass(frozen=True)
class Contestant:
    """A pool, in a process of its own, so that it inherits no other's heap or JIT profile."""

    name: str
    command: tuple[str, ...]

    def run(self, cell: Cell) -> tuple[float, float]:
        """Does the work once, and returns the two numbers of the answer."""
        if self not in _processes:
            pipe = subprocess.PIPE
            _processes[self] = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, text=True)
        process = _processes[self]
        assert process.stdin
        assert process.stdout
        words = (cell.workload, cell.workers, cell.submitters, cell.tasks, cell.body)
        print(self.name, *words, file=process.stdin, flush=True)
        answer = process.stdout.readline().split()
        if not answer:
            raise SystemExit(f"{self.name} failed on {cell}")
        return float(answer[0]), float(answer[1])


def _all(command: tuple[str, ...], *names: str) -> list[Contestant]:
    return [Contestant(name, command) for name in names]


OURS_RUST, PLAIN_THREADS = _all(RUST, "corepool-Rust", "plain-threads")
OURS_C, OURS_CPP = _all(COREPOOL, "corepool-C", "corepool-C++")
JDK_LINKED, JDK_ARRAY, FORK_JOIN, JDK_SCHEDULED = _all(
    ("java", *JAVA_TUNING, *JAVA_PEERS),
    *("JDK-linked", "JDK-array", "JDK-ForkJoinPool", "JDK-scheduled"),
)
JDK_SCHEDULED_UNTUNED = Contestant("JDK-scheduled", ("java", *JAVA_PEERS))
# What a tuned heap is to the JDK, as near as glibc offers.
OURS_ON_HUGE_PAGES = [
    Contestant(each.name, ("env", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1", *each.command))
    for each in (OURS_RUST, OURS_C)
]
NATIVE = [
    *_all(DEBIAN, "oneTBB", "Boost.Asio", "GLib"),
    *_all(CONDA, "folly", "Taskflow"),
    *_all(RUST, "rayon", "threadpool", "rusty_pool", "tokio"),
]
NATIVE_BOUNDED = [
    *_all(DEBIAN, "oneTBB-bounded"),
    *_all(CONDA, "folly"),
    *_all(RUST, "crossbeam-bounded"),
]
