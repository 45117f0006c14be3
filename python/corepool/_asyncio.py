"""`submit_async`: getting tasks out of an event loop without blocking it, and results back in."""

from __future__ import annotations

import asyncio
import contextlib
import weakref
from collections import OrderedDict, deque
from typing import Any, TypeVar, cast

from corepool import _native
from corepool._lifetime import Pool

T = TypeVar("T")


class _Awaitable(asyncio.Future[Any]):
    """The loop's side of one task."""

    __slots__ = ("bridge", "line", "task")
    bridge: _Bridge
    task: _native.Future[Any]
    line: _Line | None
    """Set while the task waits for room, and so is not yet the pool's."""

    def cancel(self, msg: Any | None = None) -> bool:
        if not super().cancel(msg):
            return False
        if self.line is None:
            self.task.cancel(interrupt=True)
        else:
            self.line.remove(self)
        return True

    def arrive(self, _: object) -> None:
        """Called on whichever thread ends the task."""
        bridge = self.bridge
        bridge.arrivals.append(self)
        if not bridge.is_called:
            bridge.is_called = True
            bridge.call_soon(bridge.deliver)

    def copy_outcome(self) -> None:
        _, is_cancelled, result, error = self.task._get_snapshot()
        if is_cancelled:
            super().cancel()
        elif error is None:
            self.set_result(result)
        elif isinstance(error, StopIteration):
            # In a coroutine it would pass for a return.
            wrapper = RuntimeError("the task raised StopIteration")
            wrapper.__cause__ = error
            self.set_exception(wrapper)
        else:
            self.set_exception(error)


class _Bridge:
    """Brings results into one loop, with one wake-up for all that have arrived meanwhile."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.arrivals: deque[_Awaitable] = deque()
        self.is_called = False
        self.lines: dict[_native.Pool, _Line] = {}

    def call_soon(self, callback: Any) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            self.loop.call_soon_threadsafe(callback)

    def deliver(self) -> None:
        # Lowered first: a result that finds it raised is among those counted below.
        self.is_called = False
        for _ in range(len(self.arrivals)):
            awaitable = self.arrivals.popleft()
            if not awaitable.done():
                awaitable.copy_outcome()


class _Line:
    """One loop's tasks that wait for room in one pool. They go in order, which keys rely on."""

    def __init__(self, bridge: _Bridge, pool: _native.Pool) -> None:
        self._bridge = bridge
        self._pool = pool
        self._waiting: OrderedDict[_Awaitable, tuple[_native.Route, asyncio.Handle | None]]
        self._waiting = OrderedDict()

    def add(self, awaitable: _Awaitable, route: _native.Route, limit: float | None) -> None:
        timer = None
        if limit is not None:
            timer = self._bridge.loop.call_later(limit, self._offer, awaitable, True)
        awaitable.line = self
        self._waiting[awaitable] = route, timer
        if len(self._waiting) == 1:
            self._await_room(route)

    def remove(self, awaitable: _Awaitable) -> None:
        _, timer = self._waiting.pop(awaitable)
        awaitable.line = None
        if timer is not None:
            timer.cancel()
        if not self._waiting:
            del self._bridge.lines[self._pool]

    def _await_room(self, route: _native.Route) -> None:
        route.on_room(lambda: self._bridge.call_soon(self._advance))

    def _advance(self) -> None:
        while self._waiting:
            first = next(iter(self._waiting))
            if not self._offer(first, False):
                return self._await_room(self._waiting[first][0])

    def _offer(self, awaitable: _Awaitable, is_last_try: bool) -> bool:
        """Says whether the task has left the line."""
        route, _ = self._waiting[awaitable]
        try:
            if not route.offer(awaitable.task, is_last_try):
                return False
        except Exception as refusal:
            awaitable.set_exception(refusal)
        else:
            awaitable.task.add_done_callback(awaitable.arrive)
        self.remove(awaitable)
        return True


# A bridge keeps its loop alive, so the id cannot pass to another loop while it is listed.
_bridges: weakref.WeakValueDictionary[int, _Bridge] = weakref.WeakValueDictionary()


def submit(route: _native.Route, task: _native.Future[T]) -> asyncio.Future[T]:
    loop = asyncio.get_running_loop()
    bridge = _bridges.get(id(loop))
    if bridge is None:
        bridge = _bridges[id(loop)] = _Bridge(loop)
    awaitable = _Awaitable(loop=loop)
    awaitable.bridge, awaitable.task, awaitable.line = bridge, task, None

    if (bridge.lines and _must_queue_up(bridge, route)) or not route.offer(task, False):
        if route.pool not in bridge.lines:
            bridge.lines[route.pool] = _Line(bridge, route.pool)
        bridge.lines[route.pool].add(awaitable, route, _time_limit(route))
    else:
        task.add_done_callback(awaitable.arrive)
    return awaitable


def _must_queue_up(bridge: _Bridge, route: _native.Route) -> bool:
    may_wait, _ = route.own_patience() or (True, None)
    return may_wait and route.pool in bridge.lines


def _time_limit(route: _native.Route) -> float | None:
    """How long a task may wait for room."""
    _, limit = route.own_patience() or (True, cast(Pool, route.pool).settings()["block_timeout"])
    return limit
