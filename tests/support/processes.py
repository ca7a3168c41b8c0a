"""Running feedskew and Prometheus as users do."""

import json
import os
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager
from functools import partial

from prometheus_client.parser import text_string_to_metric_families

from dashboards.export import export
from deploy.local_kafka import free_port
from tests.support.paths import ROOT

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def command(*arguments):
    return [sys.executable, "-m", "feedskew", *map(str, arguments)]


def run(*arguments, stdin=None, env=None, cwd=None):
    return subprocess.run(
        command(*arguments),
        input=stdin,
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=120,
        check=False,
    )


def assert_refused(done, *words):
    """One message with these words, and no traceback."""
    assert done.returncode == 1, done.stderr
    assert "Traceback" not in done.stderr
    assert done.stderr.count("Error: ") >= 1
    for word in words:
        assert word in done.stderr


def eventually(check, seconds=60):
    """The first true answer."""
    deadline = time.monotonic() + seconds
    while not (answer := check()):
        assert time.monotonic() < deadline, f"{check} is still {answer!r}"
        time.sleep(0.1)
    return answer


def get(url, **headers):
    """The status and the body; a status of None if nothing listens."""
    try:
        with _DIRECT.open(urllib.request.Request(url, headers=headers), timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def samples(text, name, **labels):
    return [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]


def assert_promtool_accepts(text):
    check = ["promtool", "check", "metrics"]
    done = subprocess.run(check, input=text, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


class Serving:
    """A feedskew command that listens."""

    def __init__(self, folder, *arguments, env=None, stdin=None):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self._log = folder / f"{arguments[0]}-{self.port}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command(*arguments, "--listen", self.address),
                stdin=stdin,
                stdout=log,
                stderr=log,
                env=os.environ | (env or {}),
                cwd=folder,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path, **headers):
        return get(f"http://{self.address}{path}", **headers)

    def metric(self, name, **labels):
        assert self.process.poll() is None, self.log
        return samples(self.get("/metrics")[1], f"feedskew_{name}", **labels)

    def ready(self):
        eventually(lambda: self.process.poll() is not None or self.get("/readyz")[0] == 200)
        assert self.process.poll() is None, self.log
        return self

    def ended(self):
        """As `run` would give it."""
        return subprocess.CompletedProcess([], self.process.wait(60), "", self.log)

    def stop(self):
        self.process.terminate()
        return self.ended()

    def kill(self):
        self.process.kill()
        self.process.wait()


def query(address, promql, **options):
    parameters = urllib.parse.urlencode({"query": promql, **options})
    status, body = get(f"http://{address}/api/v1/query?{parameters}")
    assert status in (200, 503, None), body
    return json.loads(body)["data"]["result"] if status == 200 else []


@contextmanager
def prometheus(folder, targets, *more):
    """With the configuration that users get. Gives a function that runs PromQL."""
    shutil.copy(ROOT / "deploy" / "prometheus.yml", folder)
    (folder / "targets.yml").write_text(json.dumps([{"targets": targets}]))
    export(folder, "", "")
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    server = subprocess.Popen(
        ["prometheus", *options, *more, f"--web.listen-address={address}"],
        cwd=folder,
        stderr=subprocess.DEVNULL,
    )

    try:
        yield partial(query, address)
    finally:
        server.kill()
        server.wait()
