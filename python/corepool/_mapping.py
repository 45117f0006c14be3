"""`map` and `map_unordered`."""

from __future__ import annotations

import concurrent.futures
import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any, TypeAlias, TypeVar

from corepool import _native
from corepool._native import result_or_cancel
from corepool._waiting import time_left

T = TypeVar("T")

SubmitEach: TypeAlias = Callable[[Iterator[tuple[Any, ...]]], list[_native.Future[T]]]


def check_buffersize(buffersize: object) -> None:
    if buffersize is not None and not isinstance(buffersize, int):
        raise TypeError("buffersize must be an integer or None")
    if buffersize is not None and buffersize < 1:
        raise ValueError("buffersize must be None or > 0")


def in_order(
    futures: deque[_native.Future[T]],
    refill: Callable[[], list[_native.Future[T]]] | None,
    deadline: float | None,
) -> Generator[T, None, None]:
    """Yields the results. However it is left, once started, it cancels the tasks that remain."""
    try:
        if refill is None and deadline is None:
            while futures:
                yield result_or_cancel(futures.popleft(), None)
        while futures:
            if refill is not None:
                futures.extend(refill())
            yield result_or_cancel(futures.popleft(), time_left(deadline))
    finally:
        # Last first, so that a worker which comes free does not start one that is about to go.
        while futures:
            futures.pop().cancel()


def unordered(
    submit_each: SubmitEach[T],
    arguments: Iterator[tuple[Any, ...]],
    buffersize: int,
    deadline: float | None,
) -> Generator[T, None, None]:
    """Submits the first `buffersize` tasks now, and one more for each result that is taken."""
    first = submit_each(itertools.islice(arguments, buffersize))
    return _stream(first, lambda: submit_each(itertools.islice(arguments, 1)), deadline)


def _stream(
    futures: list[_native.Future[T]],
    refill: Callable[[], list[_native.Future[T]]],
    deadline: float | None,
) -> Generator[T, None, None]:
    if not futures:
        return
    completions: _native.Completions[T] = _native.Completions(futures[0])
    futures.reverse()
    try:
        while futures or completions:
            while futures:
                completions.add(futures.pop())
            yield _next_result(completions, deadline)
            futures = refill()
    finally:
        completions.cancel_all()


def _next_result(completions: _native.Completions[T], deadline: float | None) -> T:
    future = completions.take(time_left(deadline))
    if future is None:
        raise concurrent.futures.TimeoutError
    return future.result()
