"""corepool inside the packages that take an executor. Every server listens on loopback."""

import asyncio
import concurrent.futures
import http.server
import io
import re
import threading
from pathlib import Path

import corepool
import dask
import grpc
import pytest
import tornado.concurrent
import tornado.httpclient
import tornado.httpserver
import tornado.ioloop
import tornado.netutil
import tornado.web
from requests_futures.sessions import FuturesSession
from support import PATIENCE, run_script
from tqdm import tqdm
from tqdm.contrib.concurrent import thread_map

MANUAL = Path(__file__).parents[3] / "docs" / "python.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)


@pytest.fixture
def pool(make_pool):
    return make_pool(4, name="ours")


def whose_thread(*_):
    return threading.current_thread().name.split("_")[0]


def test_a_grpc_server(pool):
    method = grpc.unary_unary_rpc_method_handler(lambda data, _: data + whose_thread().encode())
    server = grpc.server(pool, [grpc.method_handlers_generic_handler("Echo", {"Say": method})])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        direct = [("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(f"ipv4:127.0.0.1:{port}", direct) as channel:
            say = channel.unary_unary("/Echo/Say")
            calls = [say.future(b"%d " % n, timeout=PATIENCE) for n in range(50)]
            assert [call.result() for call in calls] == [b"%d ours" % n for n in range(50)]
    finally:
        server.stop(None).wait()


class EchoPath(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


def test_requests_futures(pool):
    with http.server.HTTPServer(("127.0.0.1", 0), EchoPath) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            with FuturesSession(executor=pool) as session:
                session.trust_env = False
                url = f"http://127.0.0.1:{server.server_port}"
                futures = [session.get(f"{url}/{n}") for n in range(5)]
                assert [future.result().text for future in futures] == [f"/{n}" for n in range(5)]
        finally:
            server.shutdown()
    assert pool.stats().succeeded == 5


def test_tornado(pool):
    class Handler(tornado.web.RequestHandler):
        executor = pool

        @tornado.concurrent.run_on_executor
        def decorated(self):
            return whose_thread()

        async def get(self):
            direct = await tornado.ioloop.IOLoop.current().run_in_executor(pool, whose_thread)
            self.write(f"{direct} {await self.decorated()}")

    async def main():
        [listener] = tornado.netutil.bind_sockets(0, "127.0.0.1")
        server = tornado.httpserver.HTTPServer(tornado.web.Application([("/", Handler)]))
        server.add_socket(listener)
        client = tornado.httpclient.AsyncHTTPClient(force_instance=True)
        response = await client.fetch(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        client.close()
        server.stop()
        await server.close_all_connections()
        return response.body

    assert asyncio.run(main()) == b"ours ours"


@pytest.mark.parametrize("module", [corepool, concurrent.futures])
def test_tqdm_over_map_and_as_completed(pool, module):
    screen = io.StringIO()
    assert sum(tqdm(pool.map(abs, range(30)), total=30, file=screen)) == 435
    futures = [pool.submit(abs, n) for n in range(40)]
    assert set(tqdm(module.as_completed(futures), total=40, file=screen)) == set(futures)
    assert "30/30" in screen.getvalue()
    assert "40/40" in screen.getvalue()


def test_tqdms_thread_map(monkeypatch):
    monkeypatch.setattr(concurrent.futures, "ThreadPoolExecutor", corepool.ThreadPoolExecutor)
    screen = io.StringIO()
    in_task = thread_map(lambda _: corepool._native.sleep_in_task(0), range(20), file=screen)
    assert in_task == [True] * 20
    assert "20/20" in screen.getvalue()


def test_dask_as_the_local_scheduler(pool):
    graph = dask.delayed(set)([dask.delayed(whose_thread)(n) for n in range(50)])
    assert graph.compute(scheduler=pool) == {"ours"}


# Dask looks up the machine's outward address unless it is told not to.
STAY_ON_LOOPBACK = """
import os, sys

def refuse_other_hosts(event, args):
    is_ip = event in ("socket.bind", "socket.connect") and isinstance(args[1], tuple)
    if is_ip and args[1][0] != "127.0.0.1":
        print(event, args[1], file=sys.stderr, flush=True)
        os._exit(9)

sys.addaudithook(refuse_other_hosts)
"""

CHECK_DASK_WORKERS = """
    import threading
    names = client.map(lambda _: threading.current_thread().name, range(20))
    assert {name.split("_")[0] for name in client.gather(names)} == {"dask"}
    failing = client.submit(int, "x")
    assert isinstance(failing.exception(), ValueError)
"""


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples(example):
    if "LocalCluster" in example:
        run_script(STAY_ON_LOOPBACK + example + CHECK_DASK_WORKERS, quiet=False)
    else:
        run_script(example)
