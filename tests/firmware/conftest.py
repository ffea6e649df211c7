import subprocess
from pathlib import Path

import pytest

from tests.support.node_site import Site

SNIFFER = Path(__file__).parents[2] / "firmware" / "sniffer"


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "site") as running:
        yield running


@pytest.fixture(scope="session")
def compile_core(tmp_path_factory):
    def build(*arguments):
        target = tmp_path_factory.mktemp("core") / "built"
        warnings = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Werror"]
        subprocess.run(["cc", *warnings, "-I", SNIFFER, SNIFFER / "core.c", *arguments, "-o", target], check=True)
        return str(target)

    return build


@pytest.fixture(scope="session")
def sniffer_core(compile_core):
    return compile_core("-O2", "-ffreestanding", "-shared", "-fPIC")
