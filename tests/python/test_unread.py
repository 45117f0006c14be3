"""A failure that nobody reads is reported, once."""

import concurrent.futures
import contextlib
import gc
import traceback

import corepool
import pytest
from corepool import ThreadPoolExecutor
from support import eventually, fail


def await_reports(reports, count):
    def have_come():
        gc.collect()
        return len(reports) >= count

    eventually(have_come)
    gc.collect()
    assert len(reports) == count


@pytest.fixture(autouse=True)
def _no_earlier_garbage():
    gc.collect()


def test_it_is_logged_with_its_traceback_when_the_future_goes(make_pool, caplog):
    pool = make_pool(name="orders")
    future = pool.options(name="invoice").submit(fail, "100%s lost")
    pool.shutdown()
    corepool.wait([future], return_when=corepool.FIRST_EXCEPTION)
    assert "raised" in repr(future)
    assert caplog.records == []
    del future
    await_reports(caplog.records, 1)
    [record] = caplog.records
    assert (record.name, record.levelname) == ("corepool", "ERROR")
    assert all(word in record.getMessage() for word in ["orders", "invoice", "100%s lost"])
    assert "in fail" in caplog.text


@pytest.mark.parametrize("read", ["result", "exception"])
def test_one_that_was_read_is_not(make_pool, read):
    incidents = []
    pool = make_pool(on_error=incidents.append)
    future = pool.submit(fail, "read")
    pool.submit(fail, "unread")
    with contextlib.suppress(ValueError):
        getattr(future, read)()
    del future
    pool.shutdown()
    await_reports(incidents, 1)
    assert str(incidents[0].exception) == "unread"


def test_execute_reports_as_the_task_ends(make_pool):
    incidents = []
    pool = make_pool(on_error=incidents.append, name="orders")
    assert pool.execute(fail) is None
    pool.shutdown()
    [incident] = incidents
    assert (incident.pool, incident.kind, str(incident.exception)) == ("orders", "task", "boom")


def test_a_future_in_a_cycle_that_outlives_its_pool_reports_a_whole_traceback():
    seen = []

    class Job:
        def __init__(self):
            with ThreadPoolExecutor(on_error=self.note) as pool:
                self.future = pool.submit(self.work, "kept")

        def work(self, local):
            fail()

        def note(self, incident):
            frames = [frame for frame, _ in traceback.walk_tb(incident.exception.__traceback__)]
            seen.append(frames[0].f_locals["local"])

    Job()
    await_reports(seen, 1)
    assert seen == ["kept"]


def test_a_failing_handler_loses_nothing(make_pool, caplog):
    pool = make_pool(on_error=lambda incident: fail("handler"))
    pool.execute(fail, "task")
    pool.shutdown()
    assert [str(record.exc_info[1]) for record in caplog.records] == ["handler", "task"]


def test_reporting_leaves_an_exception_in_flight_alone(make_pool):
    incidents = []
    pool = make_pool(on_error=incidents.append)

    def finished():
        future = pool.submit(fail)
        concurrent.futures.wait([future])
        pool.wait_idle()
        return future

    with pytest.raises(ZeroDivisionError):
        print(finished(), 1 / 0)
    await_reports(incidents, 1)
