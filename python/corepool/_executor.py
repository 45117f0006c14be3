"""The executor: making a pool, watching it, retuning it and ending it."""

from __future__ import annotations

import concurrent.futures.thread
import queue
import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, cast

from corepool import _glue, _lifetime, _native, _setup
from corepool._crew import Crew
from corepool._lifetime import Pool
from corepool._records import Closed, Config, RunningTask, Stats, UnstartedTask
from corepool._stacks import task_stacks
from corepool._submitter import Submitter
from corepool._vocabulary import Duration, Growth, PresetSetup, Rejection, Settings, Setup, State
from corepool._waiting import deadline_after

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_Standard = concurrent.futures.thread.ThreadPoolExecutor
_TIME_TO_JOIN = 0.1


def _pool_of(executor: Submitter) -> Pool:
    return cast(Pool, executor._corepool_route.pool)


def _is_initialized(executor: Submitter) -> bool:
    """What a subclass sets any earlier, the standard `__init__` would overwrite too."""
    return hasattr(executor, "_corepool_route")


def _config_of(pool: Pool) -> Config:
    fields = pool.settings()
    policy = fields["rejection"]
    fields["rejection"] = Rejection(policy) if policy else pool.crew.rejection_callback
    fields["growth"] = Growth(fields["growth"])
    return Config(**fields)


def _reconfigure(pool: Pool, **changes: Any) -> None:
    if fixed := changes.keys() & (Setup.__optional_keys__ - Settings.__optional_keys__):
        raise TypeError(f"{min(fixed)} is fixed once the pool is made")
    with _lifetime.settings_lock, _setup.applying(changes, pool.crew, _config_of(pool).rejection):
        pool.reconfigure(changes)


class _ConfigView:
    """Not a `property`, so that a subclass that stores its own `self.config` still can."""

    def __get__(self, executor: Submitter | None, owner: type | None = None) -> Config:
        return cast(Config, self) if executor is None else _config_of(_pool_of(executor))


class _QueueView:
    """What metrics and home-made back-pressure read from the standard `_work_queue`."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def qsize(self) -> int:
        return cast(int, self._pool.stats()["queued"])

    def empty(self) -> bool:
        return self.qsize() == 0


class ThreadPoolExecutor(Submitter, _Standard):
    """A subclass of, and a drop-in for, `concurrent.futures.ThreadPoolExecutor`.

    With only the standard arguments it behaves as that does, except that an exception which nobody
    retrieves is logged. Durations are seconds or `timedelta`s. The further keywords are:

    name: the pool's name in errors and reports, and the default `thread_name_prefix`.
    core_workers: how many workers stay when idle. By default, all.
    keep_alive, allow_core_timeout: when the others retire, and whether the core does too.
    queue_capacity: how many tasks may wait. 0 is direct hand-off; the default is no limit.
    rejection: a `Rejection`, or a callback `(task, reason)` that returns one.
    block_timeout: how long the `block` policy waits for room.
    growth: a `Growth`; `queue_first` if `core_workers` and `queue_capacity` are both given.
    queue_timeout, run_timeout: how long a task may wait to start, and may run.
    max_timers, run_delayed_after_shutdown, continue_periodic_after_shutdown: limits on timers.
    copy_context: runs each task in a copy of its submitter's context variables.
    empty_context: starts each worker with no context variables.
    thread_factory: given `(target, name)`, returns an unstarted `threading.Thread`.
    stack_size: each worker's stack, in bytes.
    on_worker_start, on_worker_stop, on_terminated: hooks with no arguments.
    before_task, after_task: hooks that get `(task)` and `(task, state, exception)`.
    on_error: gets an `Incident` for each failure that nobody read, in place of the log.
    """

    config = _ConfigView()
    """The live settings that are in force."""

    def __init__(
        self,
        max_workers: int | None = None,
        thread_name_prefix: str = "",
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[Any] = (),
        **setup: Unpack[Setup],
    ) -> None:
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        settings: dict[str, Any] = {
            key: value
            for key, value in setup.items()
            if value is not None or key == "queue_capacity"
        }
        preset, workers = settings.pop("_preset", (None, None))
        if preset is None:
            _setup.add_defaults(settings, max_workers)
        elif max_workers is not None:
            settings["max_workers"] = max_workers
        _setup.check_policy_can_apply(settings, is_bounded_by_default=preset == "cached")

        name = settings.pop("name", None)
        if name is not None and not isinstance(name, str):
            raise ValueError(f"invalid name {name!r}: it must be a str")
        prefix = str(thread_name_prefix or name or f"ThreadPoolExecutor-{_Standard._counter()}")  # type: ignore[attr-defined]
        name = name or prefix
        options = {"copy_context": settings.pop("copy_context", False)}
        crew = Crew(prefix, initializer and (lambda: initializer(*initargs)), settings)
        with _setup.applying(settings, crew, Rejection.ABORT):
            pool = Pool(crew, name, settings, preset, workers)
        pool.crew = crew
        self._corepool_route = _native.Route(pool).amend(options)
        _lifetime.track_pool(pool)

        self._thread_name_prefix = prefix
        self._threads = crew.threads
        self._shutdown_lock = threading.Lock()
        # A subclass may have a `name` of its own.
        if not hasattr(type(self), "name"):
            vars(self).setdefault("name", name)

    if TYPE_CHECKING:
        name: str

    @classmethod
    def _from_preset(cls, preset: str, workers: int | None, setup: PresetSetup) -> Self:
        keywords: dict[str, Any] = {**setup, "_preset": (preset, workers)}
        return cls(**keywords)

    @classmethod
    def fixed(cls, workers: int, **setup: Unpack[PresetSetup]) -> Self:
        """Java's fixed pool: this many workers, which stay, and an unbounded queue."""
        return cls._from_preset("fixed", workers, setup)

    @classmethod
    def scheduled(cls, workers: int, **setup: Unpack[PresetSetup]) -> Self:
        """As `fixed`. With 0, one worker stays only while there are timers."""
        return cls._from_preset("scheduled", workers, setup)

    @classmethod
    def single(cls, **setup: Unpack[PresetSetup]) -> Self:
        """One worker, so that tasks run in order. It refuses to be resized."""
        return cls._from_preset("single", None, setup)

    @classmethod
    def single_scheduled(cls, **setup: Unpack[PresetSetup]) -> Self:
        """The same as `single`, since any pool can schedule."""
        return cls._from_preset("single", None, setup)

    @classmethod
    def cached(cls, **setup: Unpack[PresetSetup]) -> Self:
        """No queue, and workers that come with the load and leave when idle."""
        return cls._from_preset("cached", None, setup)

    def reconfigure(self, **changes: Unpack[Settings]) -> None:
        """Changes any number of settings in one step, or none if it raises `ValueError`."""
        _reconfigure(_pool_of(self), **changes)

    def stats(self) -> Stats:
        """A snapshot of the gauges and counters."""
        fields = _pool_of(self).stats()
        fields["state"] = State(fields["state"])
        return Stats(**fields)

    def running_tasks(self) -> list[RunningTask]:
        """What each busy worker is doing, with its Python stack."""
        pool = _pool_of(self)
        names = {thread.ident: thread.name for thread in pool.crew.threads.copy()}
        tasks = pool.running_tasks()
        stacks = task_stacks(ident for _, ident, _ in tasks)
        running = []
        for name, ident, age in tasks:
            stack = stacks[ident]
            name = name or (stack[0].name if stack else None)
            running.append(RunningTask(name, names.get(ident, ""), ident, age, stack))
        return running

    def prestart_core_worker(self) -> bool:
        """Starts an idle worker if there are fewer than `core_workers`, and says whether it did."""
        return _pool_of(self).prestart(False) > 0

    def prestart_all_core_workers(self) -> int:
        """Starts idle workers up to `core_workers`, and says how many."""
        return _pool_of(self).prestart(True)

    def pause(self) -> None:
        """Starts no more tasks until `resume` or shutdown. Running ones carry on."""
        _pool_of(self).pause()

    def resume(self) -> None:
        """Ends a pause."""
        _pool_of(self).resume()

    def cancel_waiting(self) -> int:
        """Cancels every task that waits for a worker, a key or its time, and says how many."""
        return _pool_of(self).cancel_waiting()

    def wait_idle(self, timeout: Duration | None = None) -> bool:
        """Waits until no task is queued or running, and says whether that came in time."""
        return _pool_of(self).wait_idle(timeout)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Refuses new tasks. The accepted ones finish, unless they wait and `cancel_futures` is on.

        With `wait`, it returns once the pool has terminated and its threads have ended.
        """
        pool = _pool_of(self)
        if cancel_futures and pool.stats()["paused"]:
            pool.cancel_waiting()  # Shutting down would resume the pool, and start them.
        pool.shutdown()
        if cancel_futures:
            pool.cancel_waiting()
        if wait:
            pool.await_termination(None)
            pool.crew.join(None)

    def shutdown_now(self) -> list[UnstartedTask]:
        """Refuses new tasks, interrupts the running ones, and returns the rest. Does not wait.

        Their futures fail at once with `RejectedError`.
        """
        pool = _pool_of(self)
        return _logged(pool, pool.shutdown_now())

    def await_termination(self, timeout: Duration | None = None) -> bool:
        """Waits for the pool to terminate, and says whether it has. Does not start a shutdown."""
        pool, deadline = _pool_of(self), deadline_after(timeout)
        if terminated := pool.await_termination(timeout):
            pool.crew.join(deadline)
        return terminated

    def close(self, timeout: Duration | None = None) -> Closed:
        """Shuts down and waits. If `timeout` runs out, calls `shutdown_now` and returns."""
        pool, deadline = _pool_of(self), deadline_after(timeout)
        terminated, unstarted = pool.close(timeout)
        if terminated:
            # The core may have let idle workers leave after the deadline.
            pool.crew.join(deadline and max(deadline, time.monotonic() + _TIME_TO_JOIN))
        return Closed(terminated, _logged(pool, unstarted))

    def state(self) -> State:
        """Where the pool is in its life."""
        return State(_pool_of(self).state())

    def is_shutdown(self) -> bool:
        """Whether it takes no more tasks."""
        return _pool_of(self).state() != State.RUNNING

    def is_terminating(self) -> bool:
        """Whether it is shut down, but has yet to terminate."""
        return _pool_of(self).state() not in (State.RUNNING, State.TERMINATED)

    def is_terminated(self) -> bool:
        """Whether it has terminated."""
        return _pool_of(self).state() == State.TERMINATED

    # The standard executor's private attributes, which other packages read and sometimes set.
    if not TYPE_CHECKING:

        @property
        def _max_workers(self) -> int:
            return _pool_of(self).config()["max_workers"]

        @_max_workers.setter
        def _max_workers(self, workers: int) -> None:
            if _is_initialized(self):
                _reconfigure(_pool_of(self), max_workers=workers)

        @property
        def _shutdown(self) -> bool:
            return _pool_of(self).state() != State.RUNNING

        @_shutdown.setter
        def _shutdown(self, is_shut: bool) -> None:
            if is_shut and _is_initialized(self):
                _pool_of(self).shutdown()

        @property
        def _broken(self) -> str | bool:
            return _pool_of(self).is_broken() and str(_glue.broken_error())

        @property
        def _work_queue(self) -> _QueueView:
            return _QueueView(_pool_of(self))

        @_work_queue.setter
        def _work_queue(self, replacement: object) -> None:
            """Swapping in a `Queue(maxsize)` is the usual way to bound the standard executor."""
            if not _is_initialized(self):
                return
            if type(replacement) is not queue.Queue:
                raise TypeError("corepool has its own queue: see queue_capacity and priority")
            capacity = replacement.maxsize if replacement.maxsize > 0 else None
            _reconfigure(_pool_of(self), queue_capacity=capacity, rejection=Rejection.BLOCK)


def _logged(pool: Pool, unstarted: list[UnstartedTask]) -> list[UnstartedTask]:
    if unstarted:
        message = "pool %r: %d unstarted task(s) were handed back at shutdown"
        _glue.LOGGER.warning(message, pool.name(), len(unstarted))
    return unstarted
