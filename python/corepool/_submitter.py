"""Every way of giving a pool work."""

from __future__ import annotations

import concurrent.futures
import functools
import itertools
import types
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from corepool import _mapping, _native, _setup
from corepool._errors import AllFailedError, BatchRejectedError, RejectedError
from corepool._native import Future
from corepool._vocabulary import Duration, TaskOptions
from corepool._waiting import deadline_after

if TYPE_CHECKING:
    import asyncio

    from typing_extensions import Unpack

P = ParamSpec("P")
T = TypeVar("T")

_MOST_BUFFERED_BY_DEFAULT = 4096


class Submitter(_native.Port):
    """A pool, with settings for the tasks that are submitted through this object.

    `ThreadPoolExecutor.options` makes one, and the executor itself is one with no settings.
    """

    def options(self, **options: Unpack[TaskOptions]) -> Submitter:
        """Returns a submitter whose tasks have these settings. It can be kept and reused.

        name: shown to hooks, in reports and on work that is handed back.
        tag: a number of the caller's choosing, kept with the task.
        priority: higher starts first, and equals start in order.
        key: tasks with equal keys run one at a time, in order.
        rejection, block_timeout, queue_timeout, run_timeout, copy_context: replace the pool's.
        missed_runs, on_failure: the policies of a periodic task.
        """
        given: dict[str, Any] = dict(options)
        _setup.pair_policy(given, None, None)
        submitter = Submitter()
        submitter._corepool_route = self._corepool_route.amend(given)
        return submitter

    def submit_async(
        self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """As `submit`, but returns a future of the running event loop, and never blocks that loop.

        Under `block` and `caller_runs` the task waits for room, in order, while the loop runs on.
        Cancelling the future cancels the task, with interrupt.
        """
        route = self._corepool_route
        return _submit_async()(route, route.prepare(fn, args, kwargs))

    def schedule(
        self, delay: Duration, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        """Runs the task once `delay` has passed, and never before."""
        route = self._corepool_route
        return route.schedule(route.prepare(fn, args, kwargs), delay, None)

    def schedule_at_fixed_rate(
        self,
        initial_delay: Duration,
        period: Duration,
        fn: Callable[P, object],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Future[Any]:
        """Runs the task after `initial_delay`, and then once every `period`.

        Runs never overlap. The future never succeeds: it ends when the task is cancelled or
        raises, or the pool shuts down.
        """
        route = self._corepool_route
        return route.schedule(route.prepare(fn, args, kwargs), initial_delay, (period, True))

    def schedule_with_fixed_delay(
        self,
        initial_delay: Duration,
        delay: Duration,
        fn: Callable[P, object],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> Future[Any]:
        """As `schedule_at_fixed_rate`, but each run is due `delay` after the last one ended."""
        route = self._corepool_route
        return route.schedule(route.prepare(fn, args, kwargs), initial_delay, (delay, False))

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: Duration | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Generator[T, None, None]:
        """As the built-in `map`, with the calls made on the pool. `chunksize` has no effect.

        All tasks are submitted at once, or with `buffersize` only so many ahead of the results.
        An exception, the `timeout` or closing the iterator cancels those that have not started.
        """
        _mapping.check_buffersize(buffersize)
        deadline = deadline_after(timeout)
        submit_each, arguments = _submitter_of(self, fn), zip(*iterables, strict=False)
        if buffersize is None:
            return _mapping.in_order(deque(submit_each(arguments)), None, deadline)
        futures = deque(submit_each(itertools.islice(arguments, buffersize)))
        return _mapping.in_order(
            futures, lambda: submit_each(itertools.islice(arguments, 1)), deadline
        )

    def map_unordered(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: Duration | None = None,
        buffersize: int | None = None,
    ) -> Generator[T, None, None]:
        """As `map`, but yields results as they come, and reads only `buffersize` inputs ahead.

        By default that is four for each worker, or fewer if the pool cannot hold so many.
        """
        _mapping.check_buffersize(buffersize)
        deadline, route = deadline_after(timeout), self._corepool_route
        if buffersize is None:
            config = route.pool.config()
            workers, capacity = config["max_workers"], config["queue_capacity"]
            room = workers + (3 * workers if capacity is None else min(capacity, 3 * workers))
            buffersize = min(room, _MOST_BUFFERED_BY_DEFAULT)
        submit_each = functools.partial(route.submit_each, fn)
        return _mapping.unordered(submit_each, zip(*iterables, strict=False), buffersize, deadline)

    def submit_all(self, tasks: Iterable[Callable[[], T]]) -> list[Future[T]]:
        """Submits a batch in order, and returns its futures.

        If a task is refused, raises `BatchRejectedError`, which says which were accepted.
        """
        return _submit_batch(self._corepool_route, list(tasks), is_detached=False)

    def execute_all(self, tasks: Iterable[Callable[[], object]]) -> None:
        """As `submit_all`, with no futures."""
        _submit_batch(self._corepool_route, list(tasks), is_detached=True)

    def invoke_all(
        self, tasks: Iterable[Callable[[], T]], timeout: Duration | None = None
    ) -> list[Future[T]]:
        """Runs all the tasks, and returns their futures, all done, in input order.

        Those that are unfinished when `timeout` runs out are cancelled, with interrupt.
        """
        return self._corepool_route.invoke_all(list(tasks), timeout)

    def invoke_any(self, tasks: Iterable[Callable[[], T]], timeout: Duration | None = None) -> T:
        """Returns the result of the first task to succeed, and cancels the rest, with interrupt.

        Raises `AllFailedError` if none succeeds, and `TimeoutError` if none does in time.
        """
        futures, winner = self._corepool_route.invoke_any(list(tasks), timeout)
        if winner is not None:
            return futures[winner].result()
        errors = [_error_of(future) for future in futures]
        message = f"all {len(errors)} tasks failed; the first with {errors[0]!r}"
        raise AllFailedError(message, errors) from errors[0]


@functools.cache
def _submit_async() -> Callable[[_native.Route, Future[T]], asyncio.Future[T]]:
    """Importing asyncio takes longer than all the rest, and most programs have no use for it."""
    from corepool._asyncio import submit

    return submit


def _submitter_of(submitter: Submitter, fn: Callable[..., T]) -> _mapping.SubmitEach[T]:
    """Subclasses and tqdm replace `submit`, and expect `map` to call theirs."""
    submit = submitter.submit
    if isinstance(submit, types.BuiltinMethodType) and submit == _native.Port.submit.__get__(
        submitter
    ):
        return functools.partial(submitter._corepool_route.submit_each, fn)

    def submit_each(arguments: Iterator[tuple[Any, ...]]) -> list[Future[T]]:
        return [submit(fn, *args) for args in arguments]

    return submit_each


def _submit_batch(
    route: _native.Route, tasks: list[Callable[[], T]], *, is_detached: bool
) -> list[Future[T]]:
    futures, refusal = route.submit_all(tasks, is_detached)
    if refusal is None:
        return futures
    if not isinstance(refusal, Exception) or (isinstance(refusal, ValueError) and not futures):
        raise refusal
    reason = "shutdown" if _native.is_exiting() else "saturated"
    if isinstance(refusal, RejectedError):
        reason = refusal.reason
    message = f"{len(futures)} of {len(tasks)} tasks were accepted: {refusal}"
    error = BatchRejectedError(message, reason)
    error.accepted, error.refused = [] if is_detached else futures, tasks[len(futures) :]
    raise error from refusal


def _error_of(future: Future[Any]) -> BaseException:
    error = None if future.cancelled() else future.exception()
    return concurrent.futures.CancelledError() if error is None else error
