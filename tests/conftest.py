import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # tests run side by side
settings.register_profile("vedette", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("vedette")

QUICK_PROGRAMS = {"make", "micropython"}  # for dry runs, and for single scripts


def pytest_addoption(parser):
    parser.addoption("--port", default="sim", help="the serial port of a board for the in-the-loop tests")
    parser.addoption("--quick", action="store_true", help="skip each test that starts a program or trains a network")


@pytest.fixture(scope="session", autouse=True)
def skip_at_the_first_program(request):
    """With --quick, a test shows by itself that it is slow, so that no list of such tests has to be kept."""
    if not request.config.getoption("--quick"):
        return
    real_which = shutil.which

    def skip_unless_quick(program):
        if Path(program).name not in QUICK_PROGRAMS:
            pytest.skip(f"--quick: it needs {Path(program).name}")

    def which(program, *arguments, **options):  # so that it need not even be installed
        skip_unless_quick(program)
        return real_which(program, *arguments, **options)

    def audit(event, arguments):
        if event == "subprocess.Popen":
            skip_unless_quick(arguments[0])

    shutil.which = which
    sys.addaudithook(audit)


@pytest.fixture(scope="session")
def public_data():
    """The public data sets, which cannot be shipped."""
    if "VEDETTE_DATA" not in os.environ:
        pytest.skip("VEDETTE_DATA does not point at the public data sets")
    return Path(os.environ["VEDETTE_DATA"])
