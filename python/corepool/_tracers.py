"""Keeping tasks traced by tools that patch `submit` on the standard executor.

Sentry, OpenTelemetry and others wrap the submitted function in one that restores their context, and
pass that on to the original `submit`. A subclass that overrides `submit` skips them. So while the
method is patched, each task is first submitted through it to an executor that has no threads, and
corepool runs whatever arrives in that executor's queue.
"""

from __future__ import annotations

import contextvars
import functools
import queue
import sys
from collections.abc import Callable
from concurrent.futures.thread import ThreadPoolExecutor
from typing import Any


class _Decoy(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(max_workers=1, thread_name_prefix="corepool")

    def _adjust_thread_count(self) -> None:
        pass


# A decoy serves one call at a time, so that its queue holds nobody else's task.
_spare_decoys: list[_Decoy] = []


def carry_context(
    fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], copy_context: bool
) -> Callable[[], Any]:
    """Returns the call that the standard executor would have made."""
    if "fn" in kwargs or "self" in kwargs:  # Some patches would take these for their own.
        fn, kwargs = functools.partial(fn, **kwargs), {}
    try:
        decoy = _spare_decoys.pop()
    except IndexError:
        decoy = _Decoy()
    decoy.submit(fn, *args, **kwargs)
    try:
        item: Any = decoy._work_queue.get_nowait()
    except queue.Empty:
        pass  # The patch does not call the original, so it has no wrapper to offer.
    else:
        if sys.version_info >= (3, 14):
            fn, args, kwargs = item.task
        else:
            fn, args, kwargs = item.fn, item.args, item.kwargs
    _spare_decoys.append(decoy)
    if copy_context:
        return functools.partial(contextvars.copy_context().run, fn, *args, **kwargs)
    return functools.partial(fn, *args, **kwargs)
