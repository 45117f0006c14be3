"""What workers are doing, read from their Python frames."""

from __future__ import annotations

import itertools
import sys
import threading
import traceback
from collections.abc import Iterable


def task_stacks(idents: Iterable[int]) -> dict[int, traceback.StackSummary]:
    """Each thread's stack, from its task's function inwards."""
    frames = sys._current_frames()
    stacks = {}
    for ident in idents:
        # `extract_stack` would look at every file again, and queue for the GIL after each.
        walk = traceback.walk_stack(frames[ident]) if ident in frames else ()
        whole = [traceback.FrameSummary(f.f_code.co_filename, n, f.f_code.co_name) for f, n in walk]
        own = itertools.dropwhile(lambda frame: frame.filename == threading.__file__, whole[::-1])
        stacks[ident] = traceback.StackSummary(own)
    # One of them is this very frame, and that cycle would keep every thread's locals.
    frames.clear()
    return stacks
