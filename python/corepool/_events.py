"""What a supervisor tells the program."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass

from corepool._vocabulary import Settings, _Word


class AlarmKind(_Word):
    """What an alarm is about."""

    BUSY = "busy"
    QUEUE = "queue"
    REJECTED = "rejected"
    SLOW_TASK = "slow_task"
    SLOW_QUEUE = "slow_queue"


class Diagnosis(_Word):
    """What limits a pool."""

    SATURATED = "saturated"
    CPU_BOUND = "cpu_bound"
    GIL_BOUND = "gil_bound"
    NEVER_GROWS = "never_grows"
    DOWNSTREAM = "downstream"
    OVERSIZED = "oversized"


@dataclass(frozen=True)
class _Told:
    message: str
    """All of it in words, which is also its `str`."""

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Event(_Told):
    """Something that happened: an `Alarm`, a `Change`, a `Refusal` or a `Notice`."""


@dataclass(frozen=True)
class Alarm(Event):
    """A pool got into trouble, or out of it."""

    pool: str
    kind: AlarmKind
    resolved: bool
    """Whether it is over. The figures are then those of the last breach."""
    detail: str
    value: float
    """What was measured: a share, a number of tasks, or seconds."""
    threshold: float
    task: str | None
    """The task at fault: its `name` option, or else the name of its function."""
    stack: str | None
    """Where a slow task is, if it is still running."""
    since: float
    """When the trouble began, as `time.time()` gives it."""
    pid: int


@dataclass(frozen=True)
class SettingChange:
    """One value before and after, spelt as a document would spell it."""

    pool: str
    key: str
    old: str
    new: str


@dataclass(frozen=True)
class Change(Event):
    """A document was applied."""

    origin: str
    settings: list[SettingChange]
    warnings: list[str]
    """One for each section that names no pool yet."""


@dataclass(frozen=True)
class Refusal(Event):
    """A document was bad or could not be had, and nothing changed."""

    origin: str
    line: int | None
    key: str | None
    cause: str


@dataclass(frozen=True)
class Notice(Event):
    """Something deserves a look, such as a webhook that does not answer."""


@dataclass(frozen=True)
class Advice(_Told):
    """A diagnosis for one pool."""

    pool: str
    diagnosis: Diagnosis
    summary: str
    evidence: str
    suggested: Settings
    """Keywords for `reconfigure`. It is empty if no setting helps."""


_CLASSES: dict[str, type[Event]] = {"alarm": Alarm, "change": Change, "refused": Refusal}


def parse_event(text: str) -> Event:
    given = json.loads(text)
    cls = _CLASSES.get(given["event"], Notice)
    if cls is Alarm:
        given["kind"] = AlarmKind(given["kind"])
    elif cls is Change:
        given["settings"] = [SettingChange(**setting) for setting in given["settings"]]
    return cls(**{field.name: given[field.name] for field in dataclasses.fields(cls)})
