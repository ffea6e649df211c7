import re
from pathlib import Path

import pytest

from tests.support.node_chip import on_chip

CHECKS = re.findall(r"^def (check_\w+)", (Path(__file__).parent / "on_chip" / "checks.py").read_text(), re.MULTILINE)


@pytest.mark.parametrize("check", CHECKS)
def test_under_micropython(tmp_path, check):
    print(on_chip(tmp_path, f"import checks; checks.{check}()"))
