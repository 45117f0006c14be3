import concurrent.futures
import contextvars
import ctypes
import dataclasses
import math
import sys
import threading
from datetime import timedelta

import corepool
import pytest
from corepool import ThreadPoolExecutor


def test_the_defaults_are_the_standard_librarys(make_pool):
    config = make_pool().config
    standard = concurrent.futures.ThreadPoolExecutor()._max_workers
    assert (config.core_workers, config.max_workers) == (standard, standard)
    assert (config.growth, config.queue_capacity) == (corepool.Growth.EAGER, None)


@pytest.mark.parametrize(
    ("settings", "growth"),
    [
        ({"core_workers": 1}, "eager"),
        ({"queue_capacity": 1}, "eager"),
        ({"core_workers": 1, "queue_capacity": 1}, "queue_first"),
        ({"core_workers": 1, "growth": "queue_first"}, "queue_first"),
    ],
)
def test_core_workers_with_a_capacity_select_javas_growth(make_pool, settings, growth):
    assert make_pool(**settings).config.growth == growth


def test_sizes_that_the_standard_library_takes_are_taken(make_pool):
    assert make_pool(1.5).config.max_workers == 2
    assert make_pool(sys.maxsize).submit(str, 1).result() == "1"
    assert make_pool(core_workers=100).config.max_workers == 100


BAD = [
    ("core_workers", -1),
    ("core_workers", 5),
    ("core_workers", "2"),
    ("keep_alive", -1),
    ("keep_alive", math.nan),
    ("keep_alive", math.inf),
    ("keep_alive", "1s"),
    ("allow_core_timeout", "no"),
    ("queue_capacity", -1),
    ("queue_capacity", 2**70),
    ("rejection", "shrug"),
    ("block_timeout", 1),
    ("growth", "lazy"),
    ("queue_timeout", 0),
    ("run_timeout", -2),
    ("max_timers", 0),
    ("thread_factory", 3),
]


@pytest.mark.parametrize(("setting", "value"), BAD)
def test_a_bad_setting_is_named_and_changes_nothing(make_pool, setting, value):
    message = f"invalid {setting} '?{value}"
    with pytest.raises(ValueError, match=message):
        ThreadPoolExecutor(4, **{"queue_capacity": 1, setting: value})
    pool = make_pool(4, queue_capacity=1)
    before = pool.config
    with pytest.raises(ValueError, match=message):
        pool.reconfigure(**{"max_timers": 5, "rejection": "discard", setting: value})
    assert pool.config == before


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("name", 3),
        ("name", "a\0b"),
        ("stack_size", 1),
        ("on_error", 3),
        ("copy_context", 1),
        ("empty_context", 1),
        ("rejection", "block"),
        ("max_workers", 0),
        ("max_workers", math.nan),
    ],
)
def test_a_bad_constructor_argument_is_named(setting, value):
    with pytest.raises(ValueError, match=setting):
        ThreadPoolExecutor(**{setting: value})


@pytest.mark.parametrize(
    ("option", "value"),
    [("priority", 2**31), ("key", 1.5), ("tag", -1), ("name", 3), ("missed_runs", "x")],
)
def test_a_bad_task_option_is_named(pool, option, value):
    with pytest.raises(ValueError, match=f"invalid {option} {value!r}"):
        pool.options(**{option: value})


def test_an_unknown_keyword_is_a_type_error(pool):
    for call in ThreadPoolExecutor, pool.reconfigure, pool.options:
        with pytest.raises(TypeError, match="priorty"):
            call(priorty=1)


def test_a_maximum_that_could_never_be_reached_is_refused():
    with pytest.raises(ValueError, match="queue_capacity, or eager"):
        ThreadPoolExecutor(8, core_workers=1, growth="queue_first")


def test_every_live_setting_can_be_changed_and_read_back(pool):
    changes = {
        "core_workers": 5,
        "max_workers": 9,
        "keep_alive": 1.5,
        "allow_core_timeout": True,
        "queue_capacity": 7,
        "rejection": "block",
        "block_timeout": 2.5,
        "growth": "queue_first",
        "queue_timeout": 3.0,
        "run_timeout": 4.0,
        "max_timers": 11,
        "run_delayed_after_shutdown": False,
        "continue_periodic_after_shutdown": True,
    }
    pool.reconfigure(**changes)
    assert dataclasses.asdict(pool.config) == changes
    pool.reconfigure(block_timeout=timedelta(minutes=1), run_timeout=None)
    assert (pool.config.block_timeout, pool.config.run_timeout) == (60, None)
    pool.reconfigure(rejection=print)
    assert pool.config.rejection is print


def test_raising_the_maximum_serves_the_backlog_at_once(busy, gate):
    busy.submit(gate)
    busy.submit(gate)
    assert busy._work_queue.qsize() == 2
    busy.reconfigure(max_workers=3)
    gate.await_entry(2)
    assert busy._max_workers == 3
    assert busy._work_queue.empty()


def test_the_presets():
    def shape(pool):
        with pool:
            assert pool.submit(str, 1).result() == "1"
            return pool.config.core_workers, pool.config.max_workers, pool.config.queue_capacity

    assert shape(ThreadPoolExecutor.fixed(3)) == (3, 3, None)
    assert shape(ThreadPoolExecutor.scheduled(0)) == (0, 1, None)
    assert shape(ThreadPoolExecutor.single_scheduled()) == (1, 1, None)
    assert shape(ThreadPoolExecutor.cached(max_workers=9, rejection="block")) == (0, 9, 0)
    with pytest.raises(ValueError, match="exactly one worker"):
        ThreadPoolExecutor.single().reconfigure(max_workers=2)
    assert shape(ThreadPoolExecutor.cached(queue_capacity=None, growth="eager"))[2] is None


def test_ordinary_slips_are_named(pool):
    with pytest.raises(TypeError, match="max_workers must be a number, not '4'"):
        ThreadPoolExecutor("4")
    with pytest.raises(TypeError, match="name is fixed once the pool is made"):
        pool.reconfigure(name="other")
    with pytest.raises(TypeError, match="it must be a list"):
        corepool.Supervisor(pool)
    with pytest.raises(ValueError, match="invalid key on a timer"):
        pool.options(key="a").schedule(1, int)


def test_the_thread_factory_and_the_name_shape_the_workers(make_pool):
    def factory(target, name):
        return threading.Thread(target=target, name=name.upper(), daemon=True)

    pool = make_pool(name="orders", thread_factory=factory)
    thread = pool.submit(threading.current_thread).result()
    assert (pool.name, thread.name, thread.daemon) == ("orders", "ORDERS_0", True)


def test_the_stack_size_applies_to_the_workers_alone(make_pool):
    def own_stack_size():
        libc, attributes, size = ctypes.CDLL(None), (ctypes.c_long * 16)(), ctypes.c_size_t()
        libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes)
        libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
        libc.pthread_attr_destroy(attributes)
        return size.value

    assert make_pool(stack_size=96 << 20).submit(own_stack_size).result() >= 96 << 20
    assert threading.stack_size() == 0


VARIABLE = contextvars.ContextVar("variable", default="unset")


def swap(value):
    previous = VARIABLE.get()
    VARIABLE.set(value)
    return previous


def in_own_context(test):
    return lambda make_pool: contextvars.copy_context().run(test, make_pool)


@in_own_context
def test_copy_context_gives_each_task_its_submitters_values(make_pool):
    pool = make_pool(1, copy_context=True)
    VARIABLE.set("first")
    assert pool.submit(swap, "leaked").result() == "first"
    VARIABLE.set("second")
    assert list(pool.map(swap, "ab")) == ["second", "second"]
    assert VARIABLE.get() == "second"


@in_own_context
def test_otherwise_values_stay_on_the_worker(make_pool):
    VARIABLE.set("submitter's")
    pool = make_pool(1, empty_context=True)
    assert list(pool.map(swap, "ab")) == ["unset", "a"]
    assert pool.options(copy_context=True).submit(swap, "c").result() == "submitter's"
