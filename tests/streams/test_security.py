"""Every client over TLS and SASL, against a real broker."""

import shutil
import subprocess

import pytest

from deploy.local_kafka import LocalKafka, free_port
from tests.support.paths import EXAMPLE, EXAMPLE_OPTIONS, need
from tests.support.pipelines import PipelineUnderTest
from tests.support.processes import assert_refused, run
from tests.support.rows import assert_same_rows, read_csv

PASSWORD = "not-for-logs"
LOGIN = {"FEEDSKEW_SASL_USER": "ann", "FEEDSKEW_SASL_PASSWORD": PASSWORD}
SCRAMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")


@pytest.fixture(scope="module")
def secured(java, tmp_path_factory):
    need(shutil.which("openssl"), "openssl is not installed")
    folder = tmp_path_factory.mktemp("secured")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -days 2 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names], cwd=folder, check=True)
    both = folder / "both.pem"
    both.write_text((folder / "key.pem").read_text() + (folder / "ca.pem").read_text())

    sasl, mutual = (f"127.0.0.1:{free_port()}" for _ in range(2))
    modules = "org.apache.kafka.common.security"
    properties = {
        "listeners": f"SASL_SSL://{sasl},SSL://{mutual}",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(["PLAIN", *SCRAMS]),
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{modules}.plain.PlainLoginModule required user_ann="{PASSWORD}";'
        ),
    }
    for scram in SCRAMS:
        key = f"listener.name.sasl_ssl.{scram.lower()}.sasl.jaas.config"
        properties[key] = f"{modules}.scram.ScramLoginModule required;"
    users = [f"--add-scram={scram}=[name=ann,password={PASSWORD}]" for scram in SCRAMS]
    with LocalKafka(folder, properties=properties, format_options=users) as broker:
        yield broker.address, sasl, mutual, folder


@pytest.mark.parametrize("login", ["PLAIN", *SCRAMS, "certificate"])
def test_a_replay_and_a_worker(secured, tmp_path, monkeypatch, login):
    plain, sasl, mutual, folder = secured
    for name, value in LOGIN.items():
        monkeypatch.setenv(name, value)
    with PipelineUnderTest(plain, tmp_path) as pipeline:
        pipeline.options = ["--pipeline", pipeline.name, "--tls-ca", folder / "ca.pem"]
        if login == "certificate":
            pipeline.options += ["--kafka", mutual, "--tls-cert", folder / "both.pem"]
        else:
            pipeline.options += ["--kafka", sasl, "--sasl", login]
        worker = pipeline.worker(*EXAMPLE_OPTIONS)
        pipeline.replay(EXAMPLE / "impressions.csv")
        rows = pipeline.windows_through(1_714_564_800_000)
        assert_same_rows(rows, read_csv(EXAMPLE / "expected-windows.csv"), ["trait"])
        assert PASSWORD not in worker.log


def test_a_wrong_password_and_an_unknown_authority_are_refused(secured):
    _, sasl, _, folder = secured
    worker = ["worker", "--kafka", sasl, "--sasl", "PLAIN"]
    wrong = run(*worker, "--tls-ca", folder / "ca.pem", env=LOGIN | {"FEEDSKEW_SASL_USER": "bob"})
    assert_refused(wrong, "FEEDSKEW_SASL_PASSWORD")
    assert PASSWORD not in wrong.stderr
    assert_refused(run(*worker, "--tls", env=LOGIN), "--tls-ca")
    assert_refused(run(*worker, env=LOGIN), "in clear")
