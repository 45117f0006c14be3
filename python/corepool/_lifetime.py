"""What happens to pools when they are collected, when the process forks and when it exits."""

from __future__ import annotations

import os
import threading
import weakref
from typing import TYPE_CHECKING, Any, TypeVar

from corepool import _native

if TYPE_CHECKING:
    from corepool._crew import Crew

T = TypeVar("T")

settings_lock = threading.RLock()
"""Orders the changes of settings that take more than one step."""

# Plain sets, which unlike a `WeakSet` can be copied while other threads add to them.
_pools: set[weakref.ref[Pool]] = set()
_threads: set[weakref.ref[threading.Thread]] = set()


class Pool(_native.Pool):
    """The executor and its submitters share one. It shuts down when the last of them goes."""

    __slots__ = ("__weakref__", "crew")
    crew: Crew

    def settings(self) -> dict[str, Any]:
        """As `config`, with the time limit of a rejection callback, which only the crew has."""
        fields = self.config()
        if not fields["rejection"]:
            fields["block_timeout"] = self.crew.block_timeout
        return fields

    def __del__(self) -> None:
        self.finalize()


def track_pool(pool: Pool) -> None:
    _pools.add(weakref.ref(pool, _pools.discard))
    if _native.is_exiting():
        pool.abandon()


def track_thread(thread: threading.Thread) -> None:
    _threads.add(weakref.ref(thread, _threads.discard))


def _living(references: set[weakref.ref[T]]) -> list[T]:
    return [item for reference in references.copy() if (item := reference()) is not None]


def _drain_at_exit() -> None:
    _native.begin_exit()
    pools = _living(_pools)
    for pool in pools:
        pool.abandon()
    for pool in pools:
        pool.await_termination(None)
    # Pools that were collected may still have workers, and those may be daemons.
    for thread in _living(_threads):
        thread.join()


def _forget_parents_threads() -> None:
    _native.adopt_main_thread(threading.get_ident())
    settings_lock._at_fork_reinit()  # type: ignore[attr-defined]
    _threads.clear()
    for pool in _living(_pools):
        pool.crew.threads.clear()


_native.adopt_main_thread(threading.main_thread().ident or 0)
os.register_at_fork(after_in_child=_forget_parents_threads)
try:
    # `atexit` would be too late: it runs after `threading` has waited for the idle workers.
    threading._register_atexit(_drain_at_exit)  # type: ignore[attr-defined]
except RuntimeError:
    _native.begin_exit()
