"""What the native module fetches from Python when it is imported."""

from __future__ import annotations

import concurrent.futures
import concurrent.futures.thread
import datetime
import logging
import threading
import types
from collections.abc import Callable
from typing import Any

from corepool import _errors, _tracers
from corepool._records import Incident, Task, UnstartedTask
from corepool._vocabulary import TaskKind, TaskState

LOGGER = logging.getLogger("corepool")
STANDARD_LOGGER = logging.getLogger("concurrent.futures")

cancelled_error = concurrent.futures.CancelledError
carry_context = _tracers.carry_context
document_error = _errors.DocumentError
invalid_state_error = concurrent.futures.InvalidStateError
method_type = types.MethodType
new_lock = threading.RLock
rejected_error = _errors.RejectedError
run_timeout_error = _errors.RunTimeoutError
standard_executor = concurrent.futures.thread.ThreadPoolExecutor
standard_globals = vars(concurrent.futures.thread)
task_state = TaskState
timedelta = datetime.timedelta
timeout_error = concurrent.futures.TimeoutError


def make_future_class(native: type) -> type:
    namespace = {
        "__doc__": "The future of a corepool task. It is a `concurrent.futures.Future`.",
        "__module__": "corepool",
        "__slots__": (),
    }
    return type("Future", (native, concurrent.futures.Future), namespace)


def breathe() -> None:
    """Entering any Python function lets the interpreter switch threads and handle signals."""


def forget_visitor() -> None:
    """Before 3.13, `threading` never unlists a native thread that has called `current_thread`."""
    with threading._active_limbo_lock:  # type: ignore[attr-defined]
        threading._active.pop(threading.get_ident(), None)  # type: ignore[attr-defined]


def broken_error() -> BaseException:
    return concurrent.futures.thread.BrokenThreadPool(
        "A thread initializer failed, the thread pool is not usable anymore"
    )


def task(
    fn: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    name: str | None,
    tag: int,
    kind: str | None,
) -> Task:
    if kind is None:
        return Task(fn, args, kwargs, name, tag)
    return UnstartedTask(fn, args, kwargs, name, tag, TaskKind(kind))


def log_callback_failure(future: object, error: BaseException) -> None:
    STANDARD_LOGGER.error("exception calling callback for %r", future, exc_info=error)


def report(handler: Callable[[Incident], object] | None, *details: Any) -> None:
    """Gives an incident to the pool's handler, or else to the log."""
    incident = Incident(*details)
    if handler is not None:
        try:
            handler(incident)
        except Exception:
            LOGGER.exception("pool %r: the on_error handler failed", incident.pool)
        else:
            return
    LOGGER.error("%s", incident.message, exc_info=incident.exception)
