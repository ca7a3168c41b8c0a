import shutil

import pytest
from hypothesis import HealthCheck, settings

from deploy.local_kafka import LocalKafka, missing_tools
from tests.support.paths import SHARED_DATA, need
from tests.support.pipelines import PipelineUnderTest

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def java():
    need(not missing_tools(), f"Kafka needs Java and Maven; missing: {missing_tools()}")


@pytest.fixture(scope="session")
def kafka(java, tmp_path_factory):
    with LocalKafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture(scope="session")
def prometheus_tools():
    need(shutil.which("prometheus") and shutil.which("promtool"), "Prometheus is not installed")


@pytest.fixture
def pipeline(kafka, tmp_path):
    with PipelineUnderTest(kafka.address, tmp_path) as under_test:
        yield under_test
