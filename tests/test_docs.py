"""The manual's commands, settings and links hold."""

import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer
from msgspec.inspect import type_info

from harness.gateway import VEDETTE, Process, free_port, is_listening, vedette, wait_for
from harness.influx import HttpStub
from harness.pipeline import Bench
from harness.rooms import plain_room, readings, write_log
from tests.support.bundles import variant
from vedette_gateway.cli.main import app
from vedette_gateway.settings.load import _names, load_settings
from vedette_gateway.settings.schema import Settings
from vedette_gateway.state import State

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "hardware/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
WALKED = [
    "guide/first-reading",
    "gateway",
    "web",
    "logs",
    "guide/be-told",
    "in-the-loop",
    "detection",
    "hub",
    "retraining",
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    """Each line's words, without a leading sudo or folder."""
    lines = [
        shlex.split(line, comments=True)
        for block in blocks(page, "sh")
        for line in block.replace("\\\n", "").splitlines()
    ]
    return [["vedette", *words[2:]] if words[1:2] == [".venv/bin/vedette"] else words for words in lines if words]


def walked_commands():
    """A line that stands on two pages comes once, as a reader would not add the same node twice."""
    return dict.fromkeys(tuple(words) for name in WALKED for words in commands(ROOT / f"docs/{name}.md"))


def needs_a_board(words):
    return words[0] == "flash" or any(word.startswith("/dev/") for word in words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_settings_and_options_exist(page, tmp_path):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())):
        linked = page.parent / target if target else page
        assert linked.exists(), linked
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], linked
    for block in blocks(page, "toml"):
        (tmp_path / "vedette.toml").write_text(block)
        load_settings(tmp_path / "vedette.toml")
    for program, *words in commands(page):
        if program == "make":
            subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)
        elif program == "vedette":
            command = typer.main.get_command(app)
            while hasattr(command, "get_command"):
                command = command.get_command(None, words.pop(0))
            command.make_context("vedette", words[: words.index(">")] if ">" in words else words)


def test_the_index_links_to_every_page():
    index = (ROOT / "docs/README.md").read_text()
    names = [str(page.relative_to(ROOT / "docs")) for page in ROOT.glob("docs/**/*.md")]
    assert [name for name in names if f"]({name})" not in index] == ["README.md"]


def test_every_setting_is_described():
    text = (ROOT / "docs/settings.md").read_text() + (ROOT / "docs/other-sensors.md").read_text()
    assert [
        name for name in _names(type_info(Settings)) if not re.search(rf"[`.\[]{name.rpartition('.')[2]}[`.\]]", text)
    ] == []


@pytest.mark.timeout(600)
def test_the_manual_followed_from_top_to_bottom(tmp_path):
    """Runs each `vedette` line. Servers stay on loopback, training is cut short, and this test plays systemd."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_DATA", "VEDETTE"))}
    environment |= {
        "HOME": str(tmp_path),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
    }
    options, hub_port = {"cwd": tmp_path, "env": environment}, free_port()
    state = State(tmp_path / ".local/share/vedette")
    Bench(state.path).feed(readings(closet=plain_room(0.1), office=plain_room(8))[::5]).database.close()
    write_log(tmp_path / "closet.csv", readings(closet=plain_room(0.1)))
    additions = {
        "service": ["--units", "units"],
        "node add": ["--host", "127.0.0.1"],
        "hub service": ["--units", "units"],
        "hub pair": ["--host", "127.0.0.1", "--listen", f"127.0.0.1:{hub_port}"],
        "train sensors": ["--rooms", "2", "--updates", "5"],
        "retrain": ["--effort", "0.002"],
    }
    with ExitStack() as stack:
        webhook = stack.enter_context(HttpStub()).url.replace("http", "json")
        state.settings_file.write_text(
            f'[broker]\nlisten = "127.0.0.1:{free_port()}"\n'
            f'[http]\nlisten = "127.0.0.1:0"\n[notify]\nurls = ["{webhook}"]'
        )
        running = [Process()]

        def restart_gateway():
            running[0].stop()
            state.live_file.unlink(missing_ok=True)
            running[0] = stack.enter_context(Process.of([VEDETTE, "gateway"], **options))
            wait_for(lambda: state.live().get("problems") == {})

        for program, *words in walked_commands():
            if words in (["gateway"], ["systemctl", "restart", "vedette"]):
                restart_gateway()
            elif program == "vedette" and not needs_a_board(words):
                words = [word.replace("~", str(tmp_path)) for word in words]
                more = additions.get(words[0]) or additions.get(" ".join(words[:2]), [])
                out = vedette(
                    *words[: words.index(">") if ">" in words else None], *more, input="a long password\n", **options
                ).stdout
                if ">" in words:
                    (tmp_path / words[-1]).write_text(out)
                if words[:2] == ["hub", "service"]:
                    stack.enter_context(Process.of([VEDETTE, "hub", "serve"], **options))
                    wait_for(lambda: is_listening(hub_port))
                if words[0] == "train":  # so short a training gives nothing that a gateway would take
                    variant().save(tmp_path / "room.bundle")
    assert "rolled back" in vedette("model", "list", **options).stdout
