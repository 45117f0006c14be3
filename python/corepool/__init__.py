"""A drop-in for `concurrent.futures.ThreadPoolExecutor`, with a native core.

>>> from corepool import ThreadPoolExecutor
>>> with ThreadPoolExecutor(max_workers=4) as pool:
...     pool.submit(pow, 6, 2).result()
36
"""

from concurrent.futures import (
    ALL_COMPLETED,
    FIRST_COMPLETED,
    FIRST_EXCEPTION,
    CancelledError,
    InvalidStateError,
    TimeoutError,
)
from concurrent.futures.thread import BrokenThreadPool

from corepool import _native
from corepool._errors import (
    AllFailedError,
    BatchRejectedError,
    Interrupted,
    RejectedError,
    RunTimeoutError,
)
from corepool._executor import ThreadPoolExecutor
from corepool._native import VERSION, Future, Histogram, interrupted
from corepool._records import Closed, Config, Incident, RunningTask, Stats, Task, UnstartedTask
from corepool._submitter import Submitter
from corepool._vocabulary import (
    Growth,
    MissedRuns,
    OnFailure,
    Reason,
    Rejection,
    Settings,
    Setup,
    State,
    TaskKind,
    TaskOptions,
    TaskState,
)
from corepool._waiting import CompletionQueue, as_completed, sleep, wait

__version__: str = VERSION

__all__ = [
    "ALL_COMPLETED",
    "FIRST_COMPLETED",
    "FIRST_EXCEPTION",
    "AllFailedError",
    "BatchRejectedError",
    "BrokenThreadPool",
    "CancelledError",
    "Closed",
    "CompletionQueue",
    "Config",
    "Future",
    "Growth",
    "Histogram",
    "Incident",
    "Interrupted",
    "InvalidStateError",
    "MissedRuns",
    "OnFailure",
    "Reason",
    "RejectedError",
    "Rejection",
    "RunTimeoutError",
    "RunningTask",
    "Settings",
    "Setup",
    "State",
    "Stats",
    "Submitter",
    "Task",
    "TaskKind",
    "TaskOptions",
    "TaskState",
    "ThreadPoolExecutor",
    "TimeoutError",
    "UnstartedTask",
    "as_completed",
    "interrupted",
    "sleep",
    "wait",
]

# A build without the cargo feature `ops` has none of these.
if hasattr(_native, "Supervisor"):
    from corepool import sizing
    from corepool._errors import DocumentError
    from corepool._events import (
        Advice,
        Alarm,
        AlarmKind,
        Change,
        Diagnosis,
        Event,
        Notice,
        Refusal,
        SettingChange,
    )
    from corepool._native import Source, Webhook
    from corepool._supervisor import Supervisor

    __all__ += [
        "Advice",
        "Alarm",
        "AlarmKind",
        "Change",
        "Diagnosis",
        "DocumentError",
        "Event",
        "Notice",
        "Refusal",
        "SettingChange",
        "Source",
        "Supervisor",
        "Webhook",
        "sizing",
    ]
