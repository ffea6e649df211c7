import pytest

from harness import lan
from tests.support.traffic import read
from vedette_gateway.records.incident import final_states
from vedette_gateway.traffic.monitor import Monitor
from vedette_gateway.traffic.watcher import Watcher
from vedette_models.bundles.file import load_bundle, starter_path


@pytest.fixture(scope="session")
def starter():
    return load_bundle(starter_path("traffic"))


@pytest.fixture
def captured(tmp_path):
    """Frames, through a capture file."""
    return lambda timed: read(lan.write(tmp_path / "scene.pcap", timed))


@pytest.fixture
def monitor(starter):
    return Monitor(Watcher(starter))


@pytest.fixture
def incidents_in(starter):
    def watch(*batches, monitor=None):
        monitor = monitor or Monitor(Watcher(starter))
        return final_states([change for packets in batches for change in monitor.feed(packets)] + monitor.finish())

    return watch
