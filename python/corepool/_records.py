"""What a pool tells about itself and its tasks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from corepool._vocabulary import Growth, Rejection, RejectionCallback, State, TaskKind

if TYPE_CHECKING:
    from traceback import StackSummary

    from corepool._native import Histogram


@dataclass(frozen=True)
class Task:
    """A task as it was submitted. Hooks and rejection callbacks are shown one."""

    fn: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    name: str | None
    tag: int


@dataclass(frozen=True)
class UnstartedTask(Task):
    """A task that was handed back. Call it to run it; it pickles if its parts do."""

    kind: TaskKind

    def __call__(self) -> Any:
        return self.fn(*self.args, **self.kwargs)


class Closed(NamedTuple):
    """What came of `close`."""

    terminated: bool
    unstarted: list[UnstartedTask]


@dataclass(frozen=True)
class RunningTask:
    """A task that a worker is running."""

    name: str | None
    """Its `name` option, or else the name of its function, if that is written in Python."""
    worker: str
    thread_id: int
    age: float
    """Seconds since it started."""
    stack: StackSummary


@dataclass(frozen=True)
class Incident:
    """Something that went wrong, and that nobody else was told about."""

    pool: str
    task: str | None
    kind: Literal["task", "callback", "timers_dropped", "other"]
    message: str
    exception: BaseException | None


@dataclass(frozen=True)
class Config:
    """The live settings that are in force. Durations are seconds, and `None` is no limit."""

    core_workers: int
    max_workers: int
    keep_alive: float
    allow_core_timeout: bool
    queue_capacity: int | None
    rejection: Rejection | RejectionCallback
    block_timeout: float | None
    growth: Growth
    queue_timeout: float | None
    run_timeout: float | None
    max_timers: int
    run_delayed_after_shutdown: bool
    continue_periodic_after_shutdown: bool


@dataclass(frozen=True)
class Stats:
    """A pool's gauges and counters, read together.

    While no task is starting or ending, `accepted == ended + active + queued + scheduled`.
    """

    state: State
    paused: bool
    workers: int
    active: int
    largest: int
    queued: int
    queue_capacity: int | None
    scheduled: int

    accepted: int
    ended: int
    succeeded: int
    failed: int
    cancelled: int
    timed_out: int
    dropped: int
    discarded: int
    evicted: int
    expired: int
    handed_back: int
    no_worker: int

    rejected: int
    rejected_saturated: int
    rejected_shutdown: int
    rejected_no_worker: int

    caller_ran: int
    periodic_runs: int
    periodic_failures: int
    missed_runs: int

    queue_wait: Histogram
    run_time: Histogram
