import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # tests run side by side
settings.register_profile("vedette", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("vedette")


def pytest_addoption(parser):
    parser.addoption("--port", default="sim", help="the serial port of a board for the in-the-loop tests")


@pytest.fixture(scope="session")
def public_data():
    """The public data sets, which cannot be shipped."""
    if "VEDETTE_DATA" not in os.environ:
        pytest.skip("VEDETTE_DATA does not point at the public data sets")
    return Path(os.environ["VEDETTE_DATA"])
