"""The supervisor under gunicorn, and in a `prometheus_client` registry."""

import json
import socket
import subprocess
import sys

import corepool
import prometheus_client
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import eventually, fetch

WORKERS = 2
RETUNED = """
[pools.orders]
max_workers = 7
alarms.slow_task = { threshold = "50ms", silence = "200ms" }
"""
APP = """
import json, os
import corepool

def note(event):
    if not getattr(event, "resolved", False):
        with open("events", "a") as events:
            fields = {"pid": os.getpid(), "url": supervisor.url, "message": event.message}
            events.write(json.dumps(fields) + "\\n")

def application(environ, start_response):
    start_response("200 OK", [])
    return []

pool = corepool.ThreadPoolExecutor(2, name="orders")
supervisor = corepool.Supervisor(
    [pool], config="pools.toml", listen=os.environ["LISTEN"], sample_interval=0.05,
    on_event=lambda event: "supervisor" in globals() and note(event),
)
"""
HOOKS = """
def post_worker_init(worker):
    import app, corepool

    def stuck_order():
        corepool.sleep(3600)

    app.pool.submit(stuck_order)
    with open("workers", "a") as workers:
        print(worker.pid, file=workers)

def worker_exit(server, worker):
    import app

    app.pool.shutdown_now()
"""


def read_lines(path):
    return path.read_text().split("\n")[:-1] if path.exists() else []


@pytest.mark.parametrize("flags", [[], ["--preload"]], ids=["plain", "preload"])
def test_every_gunicorn_worker_is_retuned_alarmed_and_scraped(tmp_path, monkeypatch, flags):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        first = probe.getsockname()[1]
    monkeypatch.setenv("LISTEN", f"127.0.0.1:{first}-{first + 50}")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "gunicorn.conf.py").write_text(HOOKS)
    (tmp_path / "pools.toml").write_text("[pools.orders]\nmax_workers = 5")

    def urls_of_workers_that_noted(text):
        events = map(json.loads, read_lines(tmp_path / "events"))
        return {e["url"] for e in events if text in e["message"] and e["pid"] in workers}

    command = [sys.executable, "-m", "gunicorn", "--bind=127.0.0.1:0", f"--workers={WORKERS}"]
    with subprocess.Popen([*command, *flags, "app"], cwd=tmp_path) as master:
        try:
            eventually(lambda: len(read_lines(tmp_path / "workers")) == WORKERS)
            workers = set(map(int, read_lines(tmp_path / "workers")))
            (tmp_path / "pools.toml").write_text(RETUNED)
            for text in "max_workers 5 -> 7", "stuck_order":
                eventually(lambda text=text: len(urls_of_workers_that_noted(text)) == WORKERS)
            for url in urls_of_workers_that_noted("stuck_order"):
                metrics = fetch(f"{url}/metrics")
                assert 'executor_pool_max_threads{name="orders"} 7\n' in metrics
                assert 'executor_active_threads{name="orders"} 1\n' in metrics
        finally:
            master.terminate()
    assert master.returncode == 0


def test_the_collector_gives_what_the_supervisor_serves(make_pool):
    def samples(text):
        found = {}
        for family in text_string_to_metric_families(text):
            for name, labels, value, *_ in family.samples:
                bound = float(labels.pop("le", 0))
                found[(family.type, name, bound, *sorted(labels.items()))] = value
        return found

    pool, registry = make_pool(name='or"ders'), prometheus_client.CollectorRegistry()
    with corepool.Supervisor([pool], sample_interval=3600) as supervisor:
        registry.register(supervisor.collector())
        pool.submit(int)
        pool.shutdown()
        collected = samples(prometheus_client.generate_latest(registry).decode())
        assert collected == samples(supervisor.prometheus())
    assert collected["histogram", "executor_seconds_count", 0, ("name", 'or"ders')] == 1
