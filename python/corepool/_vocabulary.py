"""The names of settings and of their values."""

from __future__ import annotations

import enum
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict

if TYPE_CHECKING:
    from corepool._records import Incident, Task


class _Word(str, enum.Enum):
    """A member equals its own name in lower case, so a plain string does as well."""

    def __str__(self) -> str:
        return str(self.value)


class Rejection(_Word):
    """What becomes of a task for which there is no room."""

    ABORT = "abort"
    CALLER_RUNS = "caller_runs"
    DISCARD = "discard"
    DISCARD_OLDEST = "discard_oldest"
    BLOCK = "block"


class Growth(_Word):
    """Whether a busy pool fills its queue first, or starts another worker first."""

    QUEUE_FIRST = "queue_first"
    EAGER = "eager"


class MissedRuns(_Word):
    """What a fixed-rate task does about runs that fell due while it was busy."""

    CATCH_UP = "catch_up"
    SKIP = "skip"
    REBASE = "rebase"


class OnFailure(_Word):
    """What a periodic task does after a run raises."""

    STOP = "stop"
    KEEP_GOING = "keep_going"


class State(_Word):
    """Where a pool is in its life. It only ever advances."""

    RUNNING = "running"
    SHUTDOWN = "shutdown"
    STOP = "stop"
    TIDYING = "tidying"
    TERMINATED = "terminated"


class TaskState(_Word):
    """Where a task is, or how it ended. From `DISCARDED` on, the pool dropped it."""

    SCHEDULED = "scheduled"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"
    DISCARDED = "discarded"
    EVICTED = "evicted"
    EXPIRED = "expired"
    HANDED_BACK = "handed_back"
    NO_WORKER = "no_worker"
    FORKED = "forked"


class TaskKind(_Word):
    """How a task was submitted."""

    IMMEDIATE = "immediate"
    DELAYED = "delayed"
    PERIODIC = "periodic"


class Reason(_Word):
    """Why the pool refused a task, or dropped one that it had accepted."""

    SATURATED = "saturated"
    SHUTDOWN = "shutdown"
    NO_WORKER = "no_worker"
    TOO_MANY_TIMERS = "too_many_timers"
    DISCARDED = "discarded"
    EVICTED = "evicted"
    EXPIRED = "expired"
    HANDED_BACK = "handed_back"
    FORKED = "forked"


Duration: TypeAlias = float | timedelta
Policy: TypeAlias = (
    Rejection | Literal["abort", "caller_runs", "discard", "discard_oldest", "block"]
)
RejectionCallback: TypeAlias = Callable[["Task", Reason], Policy]
ThreadFactory: TypeAlias = Callable[[Callable[[], None], str], threading.Thread]
Key: TypeAlias = str | bytes | int | tuple[str | bytes | int, ...]


class _SettingsButSize(TypedDict, total=False):
    core_workers: int
    keep_alive: Duration
    allow_core_timeout: bool
    queue_capacity: int | None
    rejection: Policy | RejectionCallback
    block_timeout: Duration | None
    growth: Growth | Literal["queue_first", "eager"]
    queue_timeout: Duration | None
    run_timeout: Duration | None
    max_timers: int
    run_delayed_after_shutdown: bool
    continue_periodic_after_shutdown: bool
    thread_factory: ThreadFactory | None


class Settings(_SettingsButSize, total=False):
    """The keywords of `reconfigure`."""

    max_workers: int


class Setup(_SettingsButSize, total=False):
    """The keywords that the constructor takes beyond the standard library's."""

    name: str
    copy_context: bool
    empty_context: bool
    stack_size: int | None
    on_worker_start: Callable[[], object] | None
    on_worker_stop: Callable[[], object] | None
    before_task: Callable[[Task], object] | None
    after_task: Callable[[Task, TaskState, BaseException | None], object] | None
    on_terminated: Callable[[], object] | None
    on_error: Callable[[Incident], object] | None


class PresetSetup(Setup, total=False):
    """The keywords of the presets."""

    max_workers: int
    thread_name_prefix: str
    initializer: Callable[..., object] | None
    initargs: tuple[object, ...]


class TaskOptions(TypedDict, total=False):
    """The keywords of `options`."""

    name: str | None
    tag: int
    priority: int
    key: Key | None
    rejection: Policy
    block_timeout: Duration | None
    queue_timeout: Duration | None
    run_timeout: Duration | None
    copy_context: bool
    missed_runs: MissedRuns | Literal["catch_up", "skip", "rebase"]
    on_failure: OnFailure | Literal["stop", "keep_going"]
