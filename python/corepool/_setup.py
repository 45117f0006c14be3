"""Turning the keywords of the constructor and of `reconfigure` into the core's settings."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from typing import Any

from corepool import _lifetime, _native
from corepool._crew import Crew, check_callable
from corepool._vocabulary import Growth, Rejection


def add_defaults(settings: dict[str, Any], max_workers: float | None) -> None:
    """Fills in what makes a pool with no settings of corepool's behave as the standard one."""
    core = settings.get("core_workers")
    is_bounded = settings.setdefault("queue_capacity", None) is not None
    is_javas = core is not None and is_bounded
    growth = settings.setdefault("growth", Growth.QUEUE_FIRST if is_javas else Growth.EAGER)
    if max_workers is not None:
        if isinstance(max_workers, str):
            raise TypeError(f"max_workers must be a number, not {max_workers!r}")
        if not max_workers > 0:
            raise ValueError(f"max_workers must be greater than 0, not {max_workers!r}")
        # The standard library takes fractions and infinity.
        settings["max_workers"] = math.ceil(min(max_workers, _native.MAX_WORKERS))
    elif core is None or is_bounded or growth != Growth.QUEUE_FIRST:
        cpus = getattr(os, "process_cpu_count", os.cpu_count)() or 1
        settings["max_workers"] = max(min(32, cpus + 4), core if isinstance(core, int) else 0)


def check_policy_can_apply(settings: dict[str, Any], is_bounded_by_default: bool) -> None:
    is_bounded = settings.get("queue_capacity", 0 if is_bounded_by_default else None) is not None
    if "rejection" in settings and not is_bounded:
        problem = "the queue is unbounded, so it would never apply; set a queue_capacity"
        raise ValueError(f"invalid rejection {settings['rejection']!r}: {problem}")


def pair_policy(settings: dict[str, Any], policy: object, block_timeout: object) -> None:
    """Folds `block_timeout` into `rejection`. The arguments stand in for either that is missing."""
    if "rejection" not in settings and "block_timeout" not in settings:
        return
    policy = settings.get("rejection", policy)
    may_block = policy == Rejection.BLOCK or callable(policy)
    limit = settings.pop("block_timeout", block_timeout if may_block else None)
    if limit is not None and not may_block:
        raise ValueError(f"invalid block_timeout {limit!r}: it needs rejection='block'")
    settings["rejection"] = (policy, limit)


@contextlib.contextmanager
def applying(settings: dict[str, Any], crew: Crew, policy: object) -> Iterator[None]:
    """Keeps the crew's share of `settings`, if the core accepts its own inside the block."""
    with _lifetime.settings_lock:
        factory = settings.pop("thread_factory", crew.thread_factory)
        check_callable("thread_factory", factory)
        pair_policy(settings, policy, crew.block_timeout)
        new_policy, limit = settings.get("rejection", (None, crew.block_timeout))
        callback = new_policy if callable(new_policy) else crew.rejection_callback
        previous = crew.thread_factory, crew.rejection_callback
        # The core may start threads, and ask a first callback, before the block has ended.
        crew.thread_factory = factory
        if crew.rejection_callback is None:
            crew.rejection_callback = callback
        try:
            yield
        except BaseException:
            crew.thread_factory, crew.rejection_callback = previous
            raise
        crew.rejection_callback = callback
        crew.block_timeout = None if limit is None else _native.seconds(limit)
