"""The supervisor, and what happens to it when the process forks and when it exits."""

from __future__ import annotations

import atexit
import inspect
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, cast

from corepool import _native
from corepool._crew import check_callable
from corepool._events import Advice, Alarm, Change, Diagnosis, Event, parse_event
from corepool._executor import ThreadPoolExecutor, _pool_of
from corepool._glue import LOGGER
from corepool._lifetime import Pool
from corepool._native import Source, Webhook
from corepool._stacks import task_stacks
from corepool._vocabulary import Duration, Settings

if TYPE_CHECKING:
    from prometheus_client.registry import Collector
    from typing_extensions import Self

_EXIT_PATIENCE = 3.0
"""Seconds. Closing gives callbacks two, but has no limit for a DNS look-up or a hung disk."""

_open: set[Supervisor] = set()


class Listener:
    """The native supervisor calls these methods, all on one thread of its own."""

    def __init__(self, **callbacks: Callable[[Any], object] | None) -> None:
        for name, callback in callbacks.items():
            check_callable(name, callback)
            if inspect.iscoroutinefunction(callback):
                problem = "nothing would await it; use asyncio.run_coroutine_threadsafe"
                raise ValueError(f"invalid {name} {callback!r}: {problem}")
        self._callbacks = {name: it for name, it in callbacks.items() if it is not None}

    def has(self, callback: str) -> bool:
        return callback in self._callbacks

    def tell(self, callback: str, text: str) -> None:
        event = parse_event(text)
        try:
            self._callbacks[callback](event)
        except BaseException:
            LOGGER.exception("the supervisor's %s callback failed on: %s", callback, event)

    def log(self, level: str, message: str) -> None:
        getattr(LOGGER, level)("%s", message)

    def describe(self, idents: list[int]) -> list[tuple[int, list[str | None]]]:
        """For each thread, its task's function, that task's stack, and its own name."""
        names = {thread.ident: thread.name for thread in threading.enumerate()}
        details = []
        for ident, stack in task_stacks(idents).items():
            texts = stack[0].name if stack else "", "".join(stack.format()), names.get(ident, "")
            # A file's name need not be Unicode.
            details.append((ident, [it.encode(errors="replace").decode() or None for it in texts]))
        return details


def _checked_pool(executor: object) -> Pool:
    if not isinstance(executor, ThreadPoolExecutor):
        raise TypeError(f"invalid pool {executor!r}: it must be a corepool.ThreadPoolExecutor")
    return _pool_of(executor)


class Supervisor:
    """Watches and retunes named pools: live configuration, metrics, alarms, a dashboard and advice.

    It starts at once, and runs until `close` or exit, whether or not the program keeps it. It keeps
    no pool alive. In a forked child it carries on, over that process's pools.

    config: a document to follow: a path, an `http(s)://` or `etcd://` URL, or a `Source`. A bad or
        missing file raises `DocumentError`. A server gets two seconds to answer, and failing that
        the pools keep the program's settings until it does.
    listen: serves the dashboard, `/metrics` and `/status.json` at `[host:]port`, by default on
        loopback. Port 0 is any free one. With a range, such as "9100-9115", each process takes one.
    webhooks: URLs or `Webhook`s to post alarms to.
    on_alarm: gets each `Alarm`, in place of the `corepool` logger.
    on_event: gets every `Event`, alarms included.
    sample_interval: how often pools are sampled for alarms, charts and advice.

    The callbacks run on one thread of its own, and may call it. Their exceptions are logged.
    """

    def __init__(
        self,
        pools: Iterable[ThreadPoolExecutor] = (),
        *,
        config: str | os.PathLike[str] | Source | None = None,
        listen: str | int | None = None,
        webhooks: Iterable[str | Webhook] | str | Webhook = (),
        on_alarm: Callable[[Alarm], object] | None = None,
        on_event: Callable[[Event], object] | None = None,
        sample_interval: Duration = 1.0,
    ) -> None:
        if isinstance(pools, ThreadPoolExecutor):
            raise TypeError("invalid pools: it must be a list, such as [pool]")
        members = [_checked_pool(executor) for executor in pools]
        hooks = [webhooks] if isinstance(webhooks, str | Webhook) else webhooks
        self._listener = Listener(on_alarm=on_alarm, on_event=on_event)
        self._pools = {pool.name(): weakref.ref(pool) for pool in members}
        self._core = _native.Supervisor(
            self._listener,
            members,
            config if config is None or isinstance(config, Source) else Source(config),
            None if listen is None else str(listen),
            [hook if isinstance(hook, Webhook) else Webhook(hook) for hook in hooks],
            sample_interval,
            getattr(sys, "_is_gil_enabled", lambda: True)(),
        )
        _open.add(self)

    @property
    def url(self) -> str | None:
        """The dashboard's address, such as "http://127.0.0.1:9100", while it is listening."""
        return self._core.url()

    def add_pool(self, pool: ThreadPoolExecutor) -> None:
        """Adds a pool and applies its section. No other running pool may have its name."""
        member = _checked_pool(pool)
        self._core.add_pool(member)
        name, pools = member.name(), self._pools
        for other, reference in pools.copy().items():
            if reference() is None:
                pools.pop(other, None)
        pools[name] = weakref.ref(member)

    def remove_pool(self, pool: ThreadPoolExecutor | str) -> bool:
        """Stops watching the pool of that name, and says whether there was one.

        The pool keeps its settings.
        """
        name = pool if isinstance(pool, str) else _checked_pool(pool).name()
        self._pools.pop(name, None)
        return self._core.remove_pool(name)

    def pools(self) -> list[str]:
        """The pools' names."""
        return self._core.pools()

    def apply(
        self, text: str | bytes, format: Literal["toml", "yaml", "json"] | None = None
    ) -> Change:
        """Applies a whole document in place of the last, or none of it and raises `DocumentError`.

        With no `format`, it has that of `config`, or else is TOML.
        """
        document = text.encode() if isinstance(text, str) else text
        return cast(Change, parse_event(self._core.apply(document, format)))

    def prometheus(self) -> str:
        """The metrics now, in Prometheus's text format."""
        return self._core.prometheus()

    def collector(self) -> Collector:
        """The same metrics, to register with `prometheus_client`, which must be installed."""
        from corepool._collector import SupervisorCollector

        # A forked child has another `_core`.
        return SupervisorCollector(lambda: self._core.metrics())

    def json(self) -> str:
        """Each pool's settings, statistics, running tasks, alarms and advice, and recent events."""
        return self._core.json()

    def alarms(self) -> list[Alarm]:
        """The alarms that are not yet resolved, silenced ones included."""
        return [cast(Alarm, parse_event(alarm)) for alarm in self._core.alarms()]

    def advice(self) -> list[Advice]:
        """A diagnosis for each pool whose recent samples show a problem. It changes nothing."""
        advice = []
        for pool, diagnosis, summary, evidence, spelt, message in self._core.advice():
            suggested = cast(Settings, {key: int(it) if it.isdigit() else it for key, it in spelt})
            advice.append(Advice(message, pool, Diagnosis(diagnosis), summary, evidence, suggested))
        return advice

    def is_closed(self) -> bool:
        """Whether it has been closed."""
        return self._core.is_closed()

    def close(self) -> bool:
        """Stops listening, following and sampling. Pools carry on, and keep their settings.

        Events that are already raised have two seconds to reach their callbacks. It returns `False`
        if a callback has yet to return, as when that is the caller.
        """
        _open.discard(self)
        return self._core.close(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _carry_on_in_child() -> None:
    """Not left until the next call, since a server's worker may never make one."""
    for supervisor in _open.copy():
        pools = [pool for reference in supervisor._pools.values() if (pool := reference())]
        try:
            supervisor._core = supervisor._core.successor(pools)
        except Exception:
            LOGGER.exception("the supervisor could not start again after fork")


def _close_at_exit() -> None:
    for supervisor in _open.copy():
        supervisor._core.close(_EXIT_PATIENCE)


os.register_at_fork(after_in_child=_carry_on_in_child)
# This comes after pools have drained, so a task that holds up the exit still raises its alarm.
atexit.register(_close_at_exit)
