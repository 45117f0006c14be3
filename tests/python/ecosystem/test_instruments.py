"""Tools that patch the whole process, so each gets one of its own."""

import json
import subprocess
import sys
import textwrap

import pytest
from support import PATIENCE, run_script

# The worker starts outside every span, so that it cannot have inherited one.
EVERY_WAY_IN = """
import asyncio

async def submit_async():
    return await pool.submit_async(current)

for copy_context in False, True:
    pool = corepool.ThreadPoolExecutor(1, copy_context=copy_context)
    pool.submit(int).result()
    for label in "first", "second":
        with context(label):
            assert pool.submit(current).result() == label
            assert pool.submit(lambda *, fn: fn(), fn=current).result() == label
            assert list(pool.map(lambda _: current(), "a")) == [label]
            assert pool.schedule(0, current).result() == label
            assert pool.invoke_any([current]) == label
            assert asyncio.run(submit_async()) == label
    assert pool.submit(current).result() is None

pool.pause()
pool.submit(abs, -1)
assert [(task.fn, task.args) for task in pool.shutdown_now()] == [(abs, (-1,))]
"""

OPENTELEMETRY = """
from opentelemetry import trace
from opentelemetry.instrumentation.threading import ThreadingInstrumentor
from opentelemetry.sdk.trace import TracerProvider

ThreadingInstrumentor().instrument()
context = TracerProvider().get_tracer("test").start_as_current_span

def current():
    return getattr(trace.get_current_span(), "name", None)
"""

SENTRY = """
import contextlib
import sentry_sdk

sentry_sdk.init(dsn="", auto_enabling_integrations=False)

@contextlib.contextmanager
def context(label):
    with sentry_sdk.isolation_scope() as scope:
        scope.set_tag("label", label)
        yield

def current():
    return sentry_sdk.get_isolation_scope()._tags.get("label")
"""


@pytest.mark.parametrize("tracer", [OPENTELEMETRY, SENTRY], ids=["opentelemetry", "sentry"])
@pytest.mark.parametrize("order", ["import corepool\n{}", "{}\nimport corepool"])
def test_tasks_keep_their_trace_context(tracer, order):
    run_script(order.format(tracer) + EVERY_WAY_IN, quiet=False)


def test_coverage_sees_task_bodies(tmp_path):
    program = """
        import corepool

        def task():
            return 1

        def never():
            return 2

        corepool.ThreadPoolExecutor().submit(task).result()
        """
    (tmp_path / "program.py").write_text(textwrap.dedent(program).lstrip())
    for command in ["run", "program.py"], ["json"]:
        arguments = [sys.executable, "-m", "coverage", *command]
        subprocess.run(arguments, cwd=tmp_path, check=True, timeout=PATIENCE)
    report = json.loads((tmp_path / "coverage.json").read_text())
    assert report["files"]["program.py"]["missing_lines"] == [7]


@pytest.mark.parametrize("early", ["", "import corepool", "import corepool; pool = make()"])
def test_under_gevents_threads_it_refuses_clearly(early):
    result = run_script(
        f"""
        make = lambda: corepool.ThreadPoolExecutor()
        pool = None
        {early}
        from gevent import monkey
        monkey.patch_all()
        import corepool
        try:
            (pool or make()).submit(int).result()
        except RuntimeError as error:
            print(error)
        """
    )
    assert "gevent" in result.stdout


def test_with_the_rest_of_gevent_it_works():
    run_script(
        """
        from gevent import monkey
        monkey.patch_all(thread=False)
        import time
        import corepool

        with corepool.ThreadPoolExecutor(2) as pool:
            assert list(pool.map(time.sleep, [0.01] * 4)) == [None] * 4
        """
    )
