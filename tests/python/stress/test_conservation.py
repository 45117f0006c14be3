"""Nothing is lost, doubled or left behind, whatever is done to a pool.

COREPOOL_TASKS and COREPOOL_CYCLES say how long to go on, and COREPOOL_SEED where to start.
"""

import gc
import itertools
import logging
import os
import threading
from pathlib import Path

import mix
import pytest
from support import eventually

TASKS = int(os.environ.get("COREPOOL_TASKS", 15_000))
CYCLES = int(os.environ.get("COREPOOL_CYCLES", 16))
SEED = int(os.environ.get("COREPOOL_SEED", 1))
CEILINGS = (1000, *(1, 2, 3, 4, 8, 16, 64) * 5)


def resources():
    return threading.active_count(), *(len(os.listdir(f"/proc/self/{d}")) for d in ("task", "fd"))


def resident_mebibytes():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


@pytest.fixture(autouse=True)
def short_collections(caplog):
    """Spares each collection what earlier tests have made, and the log each hand-back."""
    caplog.set_level(logging.ERROR, "corepool")
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


def test_every_task_is_accounted_for_and_nothing_is_left():
    before, tasks, resident = resources(), 0, []

    def nothing_is_left():
        return all(now <= then for now, then in zip(resources(), before, strict=True))

    for cycle, ceiling in enumerate(itertools.cycle(CEILINGS)):
        if tasks >= TASKS and cycle >= CYCLES:
            break
        # Long lives until there have been enough tasks, then short ones to make up the cycles.
        steps = 200 if tasks < TASKS else 10
        try:
            tasks += mix.run(SEED + cycle, ceiling, steps).accepted
            gc.collect()
            eventually(nothing_is_left)
        except BaseException:
            print(f"failed in mix.run({SEED + cycle}, {ceiling}, {steps})")
            raise
        resident.append(resident_mebibytes())
        if cycle % 500 == 499:
            print(f"{cycle + 1:,} pools, {tasks:,} tasks, {resident[-1]:.0f} MiB", flush=True)

    # The troughs of the second quarter and the last, since the peaks depend on the mix.
    quarter = len(resident) // 4
    early, late = min(resident[quarter : 2 * quarter]), min(resident[-quarter:])
    print(f"seed {SEED}: {tasks:,} tasks, {cycle:,} pools, {early:.0f} MiB then {late:.0f} MiB")
    assert late - early < 32
