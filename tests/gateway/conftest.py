import pytest

from harness.gateway import OpenBroker
from harness.pipeline import Bench
from harness.site import Site


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path / "state")
    yield made
    made.database.close()


@pytest.fixture
def broker(tmp_path):
    with OpenBroker(tmp_path) as running:
        yield running


@pytest.fixture
def open_site(tmp_path, monkeypatch):
    """Makes a site from the text of its settings."""
    made = []

    def make(text=None):
        made.append(Site(tmp_path / "site", monkeypatch, text))
        return made[0]

    yield make
    for site in made:
        site.stop()
