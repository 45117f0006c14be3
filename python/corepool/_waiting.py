"""Waiting for futures, and for time to pass."""

from __future__ import annotations

import concurrent.futures
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, FIRST_EXCEPTION
from concurrent.futures._base import DoneAndNotDoneFutures
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from corepool import _native
from corepool._errors import Interrupted
from corepool._vocabulary import Duration

if TYPE_CHECKING:
    from corepool._submitter import Submitter

T = TypeVar("T")


def deadline_after(timeout: Duration | None) -> float | None:
    return None if timeout is None else time.monotonic() + _native.seconds(timeout)


def time_left(deadline: float | None) -> float | None:
    return None if deadline is None else deadline - time.monotonic()


def sleep(duration: Duration) -> None:
    """As `time.sleep`, but raises `Interrupted` as soon as `interrupted()` is true."""
    slept = _native.sleep_in_task(duration)
    if slept is None:
        time.sleep(_native.seconds(duration))
    elif not slept:
        raise Interrupted("the task was interrupted")


def wait(
    fs: Iterable[concurrent.futures.Future[T]],
    timeout: Duration | None = None,
    return_when: str = ALL_COMPLETED,
) -> DoneAndNotDoneFutures[T]:
    """As `concurrent.futures.wait`, which it calls if any of the futures is not corepool's."""
    deadline = deadline_after(timeout)
    if return_when not in (ALL_COMPLETED, FIRST_COMPLETED, FIRST_EXCEPTION):
        raise ValueError(f"Invalid return condition: {return_when!r}")
    futures = set(fs)
    parts = _native.partition(futures)
    if parts is None:
        return concurrent.futures.wait(futures, time_left(deadline), return_when)

    done, pending = parts
    if return_when == ALL_COMPLETED:
        _native.wait_for_all(pending, time_left(deadline))
    elif pending and not any(_ends_wait(future, return_when) for future in done):
        completions = _watch(pending)
        while completions:
            future = completions.take(time_left(deadline))
            if future is None or _ends_wait(future, return_when):
                break
    not_done: set[concurrent.futures.Future[T]] = {f for f in pending if not f.done()}
    futures -= not_done
    return DoneAndNotDoneFutures(futures, not_done)


def _ends_wait(future: _native.Future[Any], return_when: str) -> bool:
    return return_when == FIRST_COMPLETED or future._has_failed()


def _watch(futures: list[_native.Future[T]]) -> _native.Completions[T]:
    completions: _native.Completions[T] = _native.Completions(futures[0])
    for future in futures:
        completions.add(future)
    return completions


def as_completed(
    fs: Iterable[concurrent.futures.Future[T]], timeout: Duration | None = None
) -> Generator[concurrent.futures.Future[T], None, None]:
    """As `concurrent.futures.as_completed`, which it calls if any future is not corepool's."""
    deadline = deadline_after(timeout)
    # No name here may keep a future alive once it has been yielded.
    fs = dict.fromkeys(fs)
    total, parts = len(fs), _native.partition(fs)
    if parts is None:
        standard = concurrent.futures.as_completed(fs, time_left(deadline))
        del fs
        yield from standard
        return

    done, pending = parts
    completions = _watch(pending) if pending else None
    del fs, parts, pending
    done.reverse()
    while done:
        yield done.pop()
    while completions:
        yield _take(completions, deadline, total)


def _take(
    completions: _native.Completions[T], deadline: float | None, total: int
) -> _native.Future[T]:
    future = completions.take(time_left(deadline))
    if future is None:
        raise concurrent.futures.TimeoutError(f"{len(completions)} (of {total}) futures unfinished")
    return future


class CompletionQueue(Generic[T]):
    """Gives futures back in the order that they end, once each, whatever their outcome.

    It takes the futures of any corepool pool, and any thread may add or take.
    """

    def __init__(self, pool: Submitter) -> None:
        self._completions: _native.Completions[T] = _native.Completions(pool._corepool_route.pool)

    def add(self, future: _native.Future[T]) -> None:
        """Keeps the future until it is done and has been taken."""
        self._completions.add(future)

    def take(self, timeout: Duration | None = None) -> _native.Future[T]:
        """Waits for the next future to end. Raises `TimeoutError` if `timeout` runs out."""
        future = self._completions.take(timeout)
        if future is None:
            raise concurrent.futures.TimeoutError
        return future

    def poll(self) -> _native.Future[T] | None:
        """The next future that has ended, if there is one."""
        return self._completions.take(0)

    def fileno(self) -> int:
        """A descriptor that is readable while `poll` has a future. Select on it; do not read it."""
        return self._completions.fileno()

    def __len__(self) -> int:
        """How many futures were added and are yet to be taken, done or not."""
        return len(self._completions)

    def __iter__(self) -> Iterator[_native.Future[T]]:
        """Takes futures until none is left. Only one thread at a time should iterate."""
        while self._completions:
            yield self.take()
