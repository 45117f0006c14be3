import concurrent.futures
import math
import pickle
import threading
import traceback
import weakref
from datetime import timedelta

import corepool
import pytest
from corepool import CancelledError, InvalidStateError, TaskState
from support import PATIENCE, Payload, assert_collected, fail


def test_both_classes_are_real_subclasses(pool):
    assert issubclass(corepool.ThreadPoolExecutor, concurrent.futures.ThreadPoolExecutor)
    assert issubclass(corepool.Future, concurrent.futures.Future)
    assert type(pool.submit(int)) is corepool.Future
    assert corepool.Future[int].__origin__ is corepool.Future
    with pytest.raises(TypeError, match="only a pool"):
        corepool.Future()


@pytest.mark.parametrize("args", [(), (1,), (1, 2), (1, 2, 3), ((),), (None, None)])
@pytest.mark.parametrize("kwargs", [{}, {"fn": 1, "self": 2, "timeout": 3}])
def test_arguments_arrive_as_they_were_given(pool, args, kwargs):
    assert pool.submit(lambda *a, **k: (a, k), *args, **kwargs).result() == (args, kwargs)


def test_the_task_is_positional(pool):
    with pytest.raises(TypeError):
        pool.submit(fn=int)


@pytest.mark.parametrize("error", [ValueError(), SystemExit(3), KeyboardInterrupt()])
def test_any_exception_goes_to_the_future_with_its_traceback(make_pool, error):
    def culprit():
        raise error

    pool = make_pool(1)
    future = pool.submit(culprit)
    assert future.exception() is error
    with pytest.raises(type(error)) as raised:
        future.result()
    assert traceback.extract_tb(raised.tb)[-1].name == "culprit"
    assert (pool.submit(str, 1).result(), pool.stats().largest) == ("1", 1)


def test_the_states_and_their_reprs(make_pool, gate):
    def view(future):
        return future.state(), future.running(), future.done(), repr(future).split("state=")[1]

    pool = make_pool(1)
    [first], second, third = gate.occupy(pool), pool.submit(fail), pool.submit(int)
    assert repr(first).startswith("<Future at 0x")
    assert view(first) == (TaskState.RUNNING, True, False, "running>")
    assert view(second) == (TaskState.QUEUED, False, False, "pending>")
    third.cancel()
    assert view(third) == (TaskState.CANCELLED, False, True, "cancelled>")
    gate.open()
    second.exception()
    assert view(first) == (TaskState.SUCCEEDED, False, True, "finished returned NoneType>")
    assert view(second) == (TaskState.FAILED, False, True, "finished raised ValueError>")


@pytest.mark.parametrize("timeout", [0, -1, 0.01, timedelta(milliseconds=1)])
def test_a_wait_that_runs_out_leaves_the_task_alone(busy, gate, timeout):
    future = busy.submit(str, 1)
    for wait in future.result, future.exception:
        with pytest.raises(concurrent.futures.TimeoutError):
            wait(timeout=timeout)
    gate.open()
    assert future.result(math.inf) == future.result(10**400) == "1"


def test_a_timeout_that_is_no_number_is_refused(pool):
    with pytest.raises(ValueError, match="invalid timeout nan"):
        pool.submit(int).result(math.nan)


def test_cancel_frees_the_slot_and_the_arguments_at_once(busy):
    payload = Payload()
    future, reference = busy.submit(pytest.fail, payload), weakref.ref(payload)
    del payload
    assert future.cancel() is future.cancel() is True
    assert (reference(), busy.stats().queued) == (None, 0)
    with pytest.raises(CancelledError):
        future.result()


def test_only_an_interrupt_cancels_a_running_task(make_pool, gate):
    pool, seen = make_pool(1), []
    future = pool.submit(lambda: (gate(), seen.append(corepool.interrupted())))
    gate.await_entry()
    assert future.cancel() is False
    assert future.cancel(interrupt=True) is True
    assert future.cancelled()
    assert future.wait_stopped(0) is False
    gate.open()
    assert future.wait_stopped() is True
    assert seen == [True]
    assert pool.submit(corepool.interrupted).result() is False


def test_an_interrupt_wakes_sleep(pool):
    started, woken = threading.Event(), threading.Event()

    def sleeper():
        started.set()
        with pytest.raises(corepool.Interrupted):
            corepool.sleep(math.inf)
        woken.set()

    future = pool.submit(sleeper)
    assert started.wait(PATIENCE)
    future.cancel(interrupt=True)
    assert woken.wait(PATIENCE)


def test_outside_a_task_sleep_just_sleeps():
    assert corepool.sleep(timedelta(milliseconds=1)) is None
    assert corepool.interrupted() is False
    with pytest.raises(ValueError, match="invalid duration -1"):
        corepool.sleep(-1)


def test_callbacks_run_once_in_order_and_their_failures_are_logged(busy, gate, caplog):
    future, calls = busy.submit(int), []
    future.add_done_callback(lambda f: calls.append(("first", f.result())))
    future.add_done_callback(lambda f: fail("early"))
    future.add_done_callback(lambda f: calls.append(("second", f is future)))
    gate.open()
    busy.shutdown()
    future.add_done_callback(lambda f: fail("late"))
    future.add_done_callback(fn=lambda f: calls.append(("third", threading.current_thread())))
    assert calls == [("first", 0), ("second", True), ("third", threading.current_thread())]
    logged = [(record.name, str(record.exc_info[1])) for record in caplog.records]
    assert logged == [("concurrent.futures", "early"), ("concurrent.futures", "late")]


@pytest.mark.usefixtures("restless")
def test_a_callback_that_races_with_the_end_runs_exactly_once(pool):
    calls = []
    for n in range(5000):
        pool.submit(abs, n).add_done_callback(lambda future: calls.append(future.result()))
    pool.shutdown()
    assert sorted(calls) == list(range(5000))


def test_a_result_can_be_set_from_outside(make_pool, gate):
    pool, calls = make_pool(1), []
    [running], queued = gate.occupy(pool), pool.submit(pytest.fail)
    queued.add_done_callback(lambda future: calls.append(future.result()))
    queued.set_result(5)
    running.set_exception(OSError())
    assert (calls, queued.cancel(), queued.cancelled()) == ([5], False, False)
    with pytest.raises(InvalidStateError, match="FINISHED"):
        queued.set_result(6)
    gate.open()
    assert pool.submit(str, 1).result() == "1"
    assert isinstance(running.exception(), OSError)


def test_futures_take_any_attribute_and_weak_references(pool):
    future = pool.options(name="job", tag=9).submit(int)
    future.name = future.state = future.tag = "mine"
    assert (future.state, future.task_name(), future.task_tag()) == ("mine", "job", 9)
    assert weakref.ref(future)() is future


def test_arguments_are_released_when_the_task_ends_and_the_result_with_the_future(pool):
    payload = Payload()
    future, argument = pool.submit(lambda _: Payload(), payload), weakref.ref(payload)
    del payload
    result = weakref.ref(future.result())
    assert_collected(argument)
    assert result() is not None
    del future
    assert_collected(result)


def test_a_rejection_survives_pickling():
    error = pickle.loads(pickle.dumps(corepool.RejectedError("full", "saturated")))
    assert (str(error), error.reason) == ("full", "saturated")
