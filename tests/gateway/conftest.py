import pytest

from tests.support.gateway import OpenBroker
from tests.support.pipeline import Bench


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path / "state")
    yield made
    made.database.close()


@pytest.fixture
def broker(tmp_path):
    with OpenBroker(tmp_path) as running:
        yield running
