import sys

import pytest

pytest.register_assert_rewrite("support")

from corepool import ThreadPoolExecutor  # noqa: E402
from support import PATIENCE, Gate  # noqa: E402


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()


@pytest.fixture
def make_pool(gate):
    """Makes pools, and checks afterwards that each terminates with counters that add up."""
    pools = []

    def make(*args, **kwargs):
        pools.append(ThreadPoolExecutor(*args, **kwargs))
        return pools[-1]

    yield make
    gate.open()
    for pool in pools:
        pool.shutdown_now()
        assert pool.await_termination(PATIENCE)
        stats = pool.stats()
        assert stats.accepted == stats.ended


@pytest.fixture
def pool(make_pool):
    return make_pool(4)


@pytest.fixture
def busy(make_pool, gate):
    """A pool whose only worker is held at the gate."""
    pool = make_pool(1)
    gate.occupy(pool)
    return pool


@pytest.fixture
def restless():
    """Makes threads switch as often as they can, to bring out races."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)
