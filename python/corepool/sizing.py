"""Starting points for a pool's size. Each is a dict of the executor's keywords.

>>> from corepool import ThreadPoolExecutor, sizing
>>> size = sizing.from_load(rate=100, task_time=0.1, peak_rate=1000, burst=1)
>>> size
{'core_workers': 10, 'max_workers': 80, 'queue_capacity': 200}
>>> pool = ThreadPoolExecutor(**size)
"""

from __future__ import annotations

from typing import TypedDict

from corepool import _native
from corepool._vocabulary import Duration

__all__ = ["Size", "cpu_bound", "cpus", "from_load", "io_bound"]


class Size(TypedDict):
    """The three settings that size a pool."""

    core_workers: int
    max_workers: int
    queue_capacity: int


def cpus() -> int:
    """The CPUs that this process may use, by affinity and cgroup quota."""
    return _native.cpus()


def cpu_bound() -> Size:
    """For tasks that compute without the GIL: a worker for each CPU, and one to spare."""
    return _native.cpu_bound()


def io_bound() -> Size:
    """For tasks that mostly wait: two workers for each CPU, and three under load."""
    return _native.io_bound()


def from_load(
    rate: float,
    task_time: Duration,
    *,
    peak_rate: float | None = None,
    burst: Duration | None = None,
    downstream_limit: int | None = None,
) -> Size:
    """Core workers for the usual load, a queue for two seconds of it, and a maximum for the peak.

    rate, peak_rate: the usual and the highest number of tasks a second.
    task_time: how long one takes.
    burst: how long the peak lasts. By default it is sustained, and the queue absorbs none of it.
    downstream_limit: the most tasks that can usefully run at once, such as a database allows.
    """
    return _native.size_for_load(rate, task_time, peak_rate, burst, downstream_limit)
