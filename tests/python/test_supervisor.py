"""The supervisor: documents, alarms, metrics and advice."""

import base64
import gc
import http.server
import json
import logging
import pickle
import queue
import socket
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor as StandardExecutor
from datetime import timedelta

import corepool
import pytest
from corepool import Source, Supervisor, ThreadPoolExecutor, Webhook, sizing
from support import PATIENCE, Payload, assert_collected, eventually, fail, fetch

HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()
# An alarm goes without a name or a stack that is slow to come, so these repeat.
QUICK_ALARMS = """
[defaults.alarms]
busy.enabled = false
queue.enabled = false
slow_task = { threshold = "20ms", window = "100ms", silence = 0 }
"""


@pytest.fixture
def supervise():
    supervisors = []

    def start(*pools, **keywords):
        supervisors.append(Supervisor(pools, **{"sample_interval": 0.02, **keywords}))
        return supervisors[-1]

    yield start
    for supervisor in supervisors:
        assert supervisor.close()


@pytest.fixture
def orders(make_pool):
    return make_pool(2, name="orders", queue_capacity=1)


@pytest.fixture
def server():
    """Answers each request with `reply`, and keeps its path, headers and body in `requests`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.requests.put((self.path, self.headers, body))
            reply = server.reply.encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = answer

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.reply, server.requests = "{}", queue.Queue()
        server.address = f"127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def take(events, matches=lambda _: True):
    deadline = time.monotonic() + PATIENCE
    while not matches(event := events.get(timeout=PATIENCE)):
        assert time.monotonic() < deadline, event
    return event


def price_order(gate):
    gate()


def hold(pool, gate):
    pool.submit(price_order, gate)
    gate.await_entry()


def test_a_document_retunes_a_pool_until_its_keys_are_removed(supervise, orders):
    events = queue.Queue()
    supervisor = supervise(orders, on_event=events.put)
    change = supervisor.apply(
        '[pools.orders]\nqueue_capacity = 9\nrejection = "block"\nblock_timeout = "2s"\n'
        "[pools.absent]\nmax_workers = 1"
    )
    config = orders.config
    assert (config.queue_capacity, config.rejection, config.block_timeout) == (9, "block", 2)
    assert corepool.SettingChange("orders", "queue_capacity", "1", "9") in change.settings
    assert take(events) == change
    assert take(events) == corepool.Notice(change.warnings[0])

    supervisor.apply(b"pools: {orders: {max_workers: 7}}", "yaml")
    config = orders.config
    assert (config.queue_capacity, config.max_workers, config.block_timeout) == (1, 7, None)


def test_a_bad_document_says_where_and_changes_nothing(supervise, orders):
    events = queue.Queue()
    supervisor = supervise(orders, on_event=events.put)
    with pytest.raises(corepool.DocumentError, match="line 3") as caught:
        supervisor.apply("[pools.orders]\nmax_workers = 8\nmax_wrokers = 9")
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, ValueError)
    assert (error.line, error.key) == (3, "pools.orders.max_wrokers")
    refusal = take(events)
    assert isinstance(refusal, corepool.Refusal)
    assert (refusal.line, refusal.key, refusal.cause) == (3, error.key, error.cause)
    assert orders.config.max_workers == 2


def test_a_file_is_followed_and_starts_workers_for_a_backlog(supervise, orders, gate, tmp_path):
    path = tmp_path / "pools.toml"
    with pytest.raises(corepool.DocumentError, match=r"pools\.toml"):
        supervise(orders, config=path)
    path.write_text("[pools.orders]\nmax_workers = 1")
    supervise(orders, config=path)
    assert orders.config.max_workers == 1

    gate.occupy(orders)
    waiting = orders.submit(str, 1)
    path.write_text("[pools.orders]\nmax_workers = 2")
    assert waiting.result(PATIENCE) == "1"


def test_a_url_is_polled_with_its_headers(server, supervise, orders):
    server.reply = json.dumps({"data": "pools: {orders: {max_workers: 5}}"})
    source = Source(
        f"http://{server.address}/config?token=secret",
        format="yaml",
        pointer="/data",
        interval=timedelta(milliseconds=10),
        headers={"X-Token": "secret"},
    )
    supervisor = supervise(orders, config=source)
    eventually(lambda: orders.config.max_workers == 5)
    assert take(server.requests)[1]["X-Token"] == "secret"
    server.reply = server.reply.replace("5", "6")
    eventually(lambda: orders.config.max_workers == 6)
    assert "secret" not in repr(source) + supervisor.json()


def test_an_etcd_url_is_asked_for_its_key(server, supervise, orders):
    supervisor = supervise(orders, config=f"etcd://{server.address}/pools.toml")
    path, _, body = take(server.requests)
    assert (path, base64.b64decode(json.loads(body)["key"])) == ("/v3/kv/range", b"pools.toml")
    assert "etcd key" in json.loads(supervisor.json())["source"]


@pytest.mark.parametrize(
    "keywords", [{"ca_file": "absent.pem"}, {"client_certificate": ("absent.pem", "absent.key")}]
)
def test_tls_files_are_read_at_the_start(server, supervise, keywords):
    with pytest.raises((OSError, ValueError), match=r"absent\.pem"):
        supervise(config=Source(f"https://{server.address}/pools.toml", **keywords))


def test_pools_come_and_go(supervise, orders, make_pool):
    supervisor = supervise()
    supervisor.apply("[pools.orders]\nmax_workers = 8")
    supervisor.add_pool(orders)
    assert (supervisor.pools(), orders.config.max_workers) == (["orders"], 8)
    with pytest.raises(ValueError, match="already has a pool"):
        supervisor.add_pool(make_pool(name="orders"))
    assert supervisor.remove_pool(orders)
    assert not supervisor.remove_pool("orders")
    supervisor.apply("[pools.orders]\nmax_workers = 9")
    assert (supervisor.pools(), orders.config.max_workers) == ([], 8)


async def awaitable(_):
    pass


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"listen": "127.0.0.1:many"}, "listen"),
        ({"sample_interval": 0}, "sample_interval"),
        ({"sample_interval": "1"}, "sample_interval"),
        ({"on_alarm": 1}, "on_alarm"),
        ({"on_event": awaitable}, "on_event"),
        ({"webhooks": "no url"}, "webhook"),
        ({"config": "pools.ini"}, "format"),
    ],
)
def test_a_bad_argument_is_named(keywords, named):
    with pytest.raises(ValueError, match=named):
        Supervisor(**keywords)


def test_other_mistakes_get_pythons_usual_exceptions(supervise):
    with pytest.raises(TypeError, match=r"corepool\.ThreadPoolExecutor"):
        Supervisor([StandardExecutor()])
    with pytest.raises(ValueError, match=r"^invalid headers: they must map str to str$"):
        Source("pools.toml", headers={"X-Token": b"secret"})
    with pytest.raises(OSError, match="in use"):
        Supervisor(listen=supervise(listen=0).url.removeprefix("http://"))


def test_it_serves_until_the_block_ends(orders):
    orders.submit(int).result()
    orders.wait_idle()
    with Supervisor([orders], listen="127.0.0.1:0") as supervisor:
        url, line = supervisor.url, 'executor_completed_tasks_total{name="orders"} 1\n'
        assert line in supervisor.prometheus()
        assert line in fetch(f"{url}/metrics")
    assert supervisor.is_closed()
    assert supervisor.url is None
    socket.create_server(("127.0.0.1", int(url.rpartition(":")[2]))).close()
    with pytest.raises(RuntimeError, match="closed"):
        supervisor.apply("[defaults]\nmax_workers = 1")
    assert orders.submit(str, 1).result() == "1"


def test_running_tasks_show_their_function_and_stack(supervise, orders, gate):
    supervisor = supervise(orders, listen=0)
    hold(orders, gate)
    for read in supervisor.json, lambda: fetch(f"{supervisor.url}/status.json"):

        def is_described(read=read):
            [task] = json.loads(read())["pools"][0]["running"]
            is_named = (task["name"], task["worker"]) == ("price_order", "orders_0")
            return is_named and "    gate()\n" in task["stack"]

        eventually(is_described)


def test_looking_at_a_stack_keeps_none_of_its_objects(supervise, orders, gate):
    supervisor, payload = supervise(orders), Payload()
    reference = weakref.ref(payload)
    gc.disable()
    try:
        orders.execute(gate, payload)
        del payload
        gate.await_entry()
        eventually(lambda: "in __call__" in supervisor.json())
        gate.open()
        eventually(lambda: reference() is None)
    finally:
        gc.enable()


def test_a_stuck_task_raises_an_alarm_with_its_stack_and_then_resolves(supervise, orders, gate):
    alarms = queue.Queue()
    supervisor = supervise(orders, on_alarm=alarms.put)
    supervisor.apply(QUICK_ALARMS)
    hold(orders, gate)
    alarm = take(alarms, lambda alarm: alarm.stack)
    assert (alarm.pool, alarm.resolved, alarm.task) == ("orders", False, "price_order")
    assert alarm.kind is corepool.AlarmKind.SLOW_TASK
    assert "in price_order" in alarm.stack
    assert "price_order" in alarm.message == str(alarm)
    assert alarm.message.endswith(" on orders_0")
    assert [firing.kind for firing in supervisor.alarms()] == ["slow_task"]
    gate.open()
    assert take(alarms, lambda alarm: alarm.resolved).kind == "slow_task"


def test_other_alarms_name_the_function_that_holds_a_worker(supervise, orders, gate):
    alarms = queue.Queue()
    supervisor = supervise(orders, on_alarm=alarms.put)
    supervisor.apply("[defaults.alarms]\nbusy = { threshold = 0.5, count = 1, silence = 0 }")
    hold(orders, gate)
    alarm = take(alarms, lambda alarm: alarm.task)
    assert (alarm.kind, alarm.task) == ("busy", "price_order")


def test_a_webhook_gets_its_template_and_headers(server, supervise, orders, gate):
    shaped = Webhook(
        f"http://{server.address}/shaped",
        template='{"what": "{{pool}} {{kind}}"}',
        headers={"X-Token": "secret"},
    )
    supervisor = supervise(orders, webhooks=[shaped, f"http://{server.address}/plain"])
    supervisor.apply("[defaults.alarms]\nbusy.enabled = false\nqueue.enabled = false")
    gate.occupy(orders, 2)
    orders.submit(int)
    with pytest.raises(corepool.RejectedError):
        orders.submit(int)
    posts = {path: rest for path, *rest in (take(server.requests), take(server.requests))}
    assert posts["/shaped"][0]["X-Token"] == "secret"
    assert json.loads(posts["/shaped"][1]) == {"what": "orders rejected"}
    assert json.loads(posts["/plain"][1])["kind"] == "rejected"


def test_with_no_callback_all_goes_to_the_logger(supervise, orders, gate, caplog):
    caplog.set_level(logging.INFO, "corepool")
    supervisor = supervise(orders)
    supervisor.apply(QUICK_ALARMS)
    with pytest.raises(corepool.DocumentError):
        supervisor.apply("%s")
    hold(orders, gate)
    eventually(lambda: len(caplog.records) >= 3)
    applied, refused, alarm = caplog.record_tuples[:3]
    assert applied[:2] == ("corepool", logging.INFO)
    assert refused[1] == logging.ERROR
    assert alarm[1] == logging.WARNING
    assert "slow_task" in alarm[2]


@pytest.mark.parametrize("misbehave", [fail, sys.exit])
def test_a_failing_callback_is_logged_and_called_again(supervise, orders, caplog, misbehave):
    supervisor = supervise(orders, on_event=misbehave)
    for workers in 3, 4:
        supervisor.apply(f"[defaults]\nmax_workers = {workers}")
    assert supervisor.close()
    failures = [record for record in caplog.records if record.exc_info]
    assert len(failures) == 2
    assert "on_event callback failed on: applied" in failures[0].getMessage()


def test_a_callback_may_use_and_close_its_supervisor(supervise, orders, gate):
    results = queue.Queue()

    def grow(_):
        supervisor.apply("[pools.orders]\nmax_workers = 3")
        results.put(("price_order" in supervisor.json(), supervisor.close()))

    supervisor = supervise(orders, on_alarm=grow)
    hold(orders, gate)
    supervisor.apply(QUICK_ALARMS)
    assert take(results) == (True, False)
    assert orders.config.max_workers == 3


def test_it_keeps_no_pool_alive(supervise):
    terminated = threading.Event()
    pool = ThreadPoolExecutor(name="orders", on_terminated=terminated.set)
    pool.submit(int).result()
    supervisor = supervise(pool)
    del pool
    assert terminated.wait(PATIENCE)
    supervisor.add_pool(ThreadPoolExecutor(name="orders"))
    eventually(lambda: json.loads(supervisor.json())["pools"][0]["state"] == "terminated")


def test_it_runs_unreferenced_and_is_collected_with_its_callbacks_once_closed():
    service = Payload()
    service.supervisor = Supervisor(listen=0, on_alarm=lambda _, service=service: None)
    url, reference = service.supervisor.url, weakref.ref(service)
    del service
    gc.collect()
    assert "corepool_config_stale" in fetch(f"{url}/metrics")
    reference().supervisor.close()
    assert_collected(reference)


def advice_under_load(supervisor, pool, task, diagnosis):
    stop = threading.Event()
    for _ in range(2 * pool.config.max_workers):
        pool.submit(task, stop)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (advice := supervisor.advice()) or advice[0].diagnosis != diagnosis:
            assert time.monotonic() < deadline, advice
            time.sleep(0.05)
    finally:
        stop.set()
    return advice[0]


def test_blocking_work_is_advised_more_workers(supervise, make_pool):
    pool = make_pool(4, name="orders")
    advice = advice_under_load(supervise(pool), pool, threading.Event.wait, "saturated")
    assert (advice.pool, pool.config.max_workers) == ("orders", 4)
    assert advice.evidence in str(advice)
    pool.reconfigure(**advice.suggested)
    assert pool.config.max_workers > 4


def test_advice_holds_for_a_queue_that_came_from_a_document(supervise):
    with ThreadPoolExecutor.fixed(4) as pool:
        supervisor = supervise(pool)
        supervisor.apply("defaults.queue_capacity = 100_000")
        advice = advice_under_load(supervisor, pool, threading.Event.wait, "saturated")
    assert advice.suggested["max_workers"] > 4


def test_python_that_computes_is_bound_by_the_gil_if_there_is_one(supervise, make_pool):
    def compute(stop):
        while not stop.is_set():
            sum(range(1000))

    pool = make_pool(4)
    diagnosis = "gil_bound" if HAS_GIL else "cpu_bound"
    advice = advice_under_load(supervise(pool, sample_interval=0.05), pool, compute, diagnosis)
    assert advice.suggested["max_workers"] == (2 if HAS_GIL else sizing.cpus() + 1)


def test_sizes_are_the_executors_keywords(make_pool):
    def workers(size):
        return size["core_workers"], size["max_workers"]

    cpus = sizing.cpus()
    assert workers(sizing.cpu_bound()) == (cpus, cpus + 1)
    assert workers(sizing.io_bound()) == (2 * cpus, 3 * cpus)
    assert workers(sizing.from_load(100, 0.1)) == (10, 10)
    assert workers(sizing.from_load(100, 0.1, peak_rate=1000)) == (10, 100)
    assert workers(sizing.from_load(100, 0.1, peak_rate=1000, downstream_limit=30)) == (10, 30)
    size = sizing.from_load(100, timedelta(milliseconds=100), peak_rate=1000, burst=1)
    config = make_pool(**size).config
    assert (config.core_workers, config.queue_capacity, config.max_workers) == (10, 200, 80)
    with pytest.raises(ValueError, match="peak_rate 5"):
        sizing.from_load(100, 0.1, peak_rate=5)
