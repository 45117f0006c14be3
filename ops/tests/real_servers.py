"""Runs the `follow` example against real programs. `.ci/suites/ops` provides them."""

import html
import json
import os
import socket
import subprocess
import tempfile
import time
import unittest
import urllib.request
from pathlib import Path

FOLLOW = Path(__file__).parents[2] / "target/debug/examples/follow"
HOSTILE = '<img src=x onerror="document.body.remove()">\\订单'
VALGRIND = ("valgrind", "-q", "--leak-check=full", "--error-exitcode=9")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def get(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=30) as response:
        return response.read()


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, timeout=120, **options).stdout


def eventually(attempt):
    deadline, failure = time.monotonic() + 90, None
    while time.monotonic() < deadline:
        try:
            if value := attempt():
                return value
        except (OSError, subprocess.CalledProcessError) as error:
            failure = error
        time.sleep(0.1)
    raise AssertionError("it never happened") from failure


def status(client):
    return json.loads(get(f"{client.url}/status.json"))


def max_workers(clients):
    return {status(client)["pools"][0]["max_workers"] for client in clients}


class RealServers(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.etcd, self.peer = free_address(), free_address()

    def start(self, *command, **options):
        options = {"stderr": subprocess.DEVNULL, **options}
        process = subprocess.Popen(command, cwd=self.scratch, text=True, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def follow(self, source, pool="orders", under=(), **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        client = self.start(*under, FOLLOW, pool, source, **pipes, **options)
        client.url = client.stdout.readline().strip()
        return client

    def start_etcd(self, scheme="http", *flags):
        url, peer = f"{scheme}://{self.etcd}", f"http://{self.peer}"
        return self.start(
            "etcd",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            *flags,
        )

    def etcdctl(self, *arguments):
        command = ("etcdctl", f"--endpoints={self.etcd}", *arguments)
        return eventually(lambda: run(*command, cwd=self.scratch))

    def put(self, workers, *flags):
        self.etcdctl(*flags, "put", "app/pools.toml", f"pools.orders.max_workers = {workers}")

    def test_one_write_retunes_a_fleet_that_outlives_etcd(self):
        server = self.start_etcd()
        self.put(5)
        source = f"etcd://{free_address()},{self.etcd}/app/pools.toml"
        fleet = [self.follow(source) for _ in range(3)]

        def all_report(fault):
            eventually(lambda: all(fault in (status(it)["source_fault"] or "") for it in fleet))

        eventually(lambda: max_workers(fleet) == {5})
        self.put(6)
        eventually(lambda: max_workers(fleet) == {6})
        self.put("'many'")
        all_report("line 1, pools.orders.max_workers")
        self.etcdctl("del", "app/pools.toml")
        all_report("no such key")
        server.kill()
        server.wait()
        all_report("refused")
        assert max_workers(fleet) == {6}

        fleet.append(self.follow(source, under=VALGRIND, stderr=subprocess.PIPE))
        assert max_workers(fleet[3:]) == {2}
        self.start_etcd()
        self.put(7)
        eventually(lambda: max_workers(fleet) == {7})
        self.assert_clean_exit(fleet[3])

    def make_certificate(self):
        request = (
            "req -x509 -nodes -newkey rsa:2048 -keyout key.pem -out cert.pem -subj /O=test "
            "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        )
        run("openssl", *request.split(), cwd=self.scratch)

    def assert_clean_exit(self, client):
        log = client.communicate(timeout=60)[1]
        assert client.returncode == 0, log
        assert "s3cret" not in log

    def test_a_url_with_mutual_tls(self):
        self.make_certificate()
        (self.scratch / "ca.pem").symlink_to("cert.pem")
        (self.scratch / "pools.yaml").write_text("defaults: {max_workers: 5}")
        address = free_address()
        server = f"s_server -WWW -accept {address} -cert cert.pem -key key.pem -CAfile ca.pem"
        self.start("openssl", *server.split(), "-Verify", "1", stdout=subprocess.DEVNULL)
        url = f"https://{address}/pools.yaml"
        client = self.follow(url, env={**os.environ, "TLS_DIR": "."})
        eventually(lambda: max_workers([client]) == {5})
        stranger = self.follow(url, env={**os.environ, "SSL_CERT_FILE": "ca.pem"})
        eventually(lambda: status(stranger)["source_fault"])
        assert max_workers([stranger]) == {2}

    def test_etcd_with_tls_and_a_password(self):
        self.make_certificate()
        self.start_etcd("https", "--cert-file=cert.pem", "--key-file=key.pem")
        trust = "--cacert=cert.pem"
        self.put(5, trust)
        self.etcdctl(trust, "user", "add", "root:s3cret/")
        self.etcdctl(trust, "user", "grant-role", "root", "root")
        self.etcdctl(trust, "auth", "enable")

        source = f"etcds://root:s3cret%2F@{self.etcd}/app/pools.toml"
        doubter = self.follow(source)
        assert "certificate" in eventually(lambda: status(doubter)["source_fault"])
        assert "s3cret" not in json.dumps(status(doubter))

        client = self.follow(
            source,
            # ring's assembly leaves Valgrind unsure which bytes are defined.
            under=(*VALGRIND, "--undef-value-errors=no"),
            env={**os.environ, "SSL_CERT_FILE": "cert.pem"},
            stderr=subprocess.PIPE,
        )
        eventually(lambda: max_workers([client]) == {5})
        self.put(6, trust, "--user=root:s3cret/")
        eventually(lambda: max_workers([client]) == {6})
        self.assert_clean_exit(client)

    def troubled_client(self):
        rules = {"queue_capacity": "unbounded", "alarms": {"slow_task": {"threshold": 0.1}}}
        (self.scratch / "pools.json").write_text(json.dumps({"pools": {HOSTILE: rules}}))
        client = self.follow("pools.json", pool=HOSTILE)
        print("<i>task</i>", file=client.stdin, flush=True)
        eventually(lambda: status(client)["pools"][0]["alarms"])
        return client

    def test_promtool_and_prometheus_take_the_metrics(self):
        client, address = self.troubled_client(), free_address()
        run("promtool", "check", "metrics", input=get(f"{client.url}/metrics"))
        targets = [{"targets": [client.url.removeprefix("http://")]}]
        job = {"job_name": "pools", "scrape_interval": "1s", "static_configs": targets}
        (self.scratch / "scrape.yml").write_text(json.dumps({"scrape_configs": [job]}))
        self.start(
            "prometheus",
            "--config.file=scrape.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={address}",
        )
        for metric, value in [("active_threads", "1"), ("queue_remaining_tasks", "+Inf")]:
            url = f"http://{address}/api/v1/query?query=executor_{metric}"
            [series] = eventually(lambda url=url: json.loads(get(url))["data"]["result"])
            assert (series["metric"]["name"], series["value"][1]) == (HOSTILE, value)

    def test_the_dashboard_names_the_trouble_and_keeps_names_as_text(self):
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
            "--disable-background-networking",
            "--disable-component-update",
            "--virtual-time-budget=1500",
            "--dump-dom",
        ]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        url = self.troubled_client().url
        page = run("chromium", *flags, f"--user-data-dir={self.scratch}/profile", url).decode()
        page = page.partition("<script>")[0]
        assert "<h1>1 of 1 pool in trouble</h1>" in page
        assert f"<h2>{html.escape(HOSTILE, quote=False)}</h2>" in page
        assert "<td>&lt;i&gt;task&lt;/i&gt;</td>" in page
        assert page.count("<svg") == 5
        assert "<img" not in page


if __name__ == "__main__":
    unittest.main()
