"""The exceptions that corepool adds to those of `concurrent.futures`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from corepool._vocabulary import Reason

if TYPE_CHECKING:
    from corepool._native import Future


class _WithDetails(Exception):
    """Keeps its details in `args`, so that it pickles, and leaves them out of its text."""

    def __str__(self) -> str:
        return str(self.args[0])


class RejectedError(_WithDetails, RuntimeError):
    """The task did not run and never will. `reason` says why.

    A submit call raises it for a task that is refused, and a future for one that was dropped.
    """

    def __init__(self, message: str, reason: Reason | str) -> None:
        self.reason = Reason(reason)
        super().__init__(message, self.reason)


class BatchRejectedError(RejectedError):
    """Part of a batch was refused. The tasks before `refused` were accepted, and carry on."""

    accepted: list[Future[Any]]
    """The futures of the accepted tasks. It is empty after `execute_all`, which has none."""
    refused: list[Callable[[], Any]]
    """The first task that was refused, and all that came after it."""


class AllFailedError(_WithDetails):
    """No task of `invoke_any` succeeded. `exceptions` has each one's, in input order."""

    def __init__(self, message: str, exceptions: list[BaseException]) -> None:
        self.exceptions = exceptions
        super().__init__(message, exceptions)


class DocumentError(_WithDetails, ValueError):
    """A supervisor refused a configuration document, and changed nothing.

    `origin` says where it came from, and `line` and `key` where the fault is, if it has a place.
    """

    def __init__(
        self, message: str, origin: str, line: int | None, key: str | None, cause: str
    ) -> None:
        self.origin, self.line, self.key, self.cause = origin, line, key, cause
        super().__init__(message, origin, line, key, cause)


class RunTimeoutError(Exception):
    """The task ran past its `run_timeout`. Its thread was not killed, and may still be in it.

    It is not a `TimeoutError`, which from a future means only that one wait ran out.
    """


class Interrupted(Exception):
    """`corepool.sleep` was cut short, because its task has been asked to stop."""
