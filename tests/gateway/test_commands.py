"""Mistakes, settings, the doctor and the units."""

import os
import subprocess

import pytest

from harness.gateway import free_port, mistake, vedette
from harness.rooms import plain_room, readings, write_log
from vedette_gateway.maintenance import doctor
from vedette_gateway.settings.load import SettingsError, load_settings


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('sensitivty = "low"', "the nearest is `sensitivity`"),
        ('[influx]\nurl = "http://x"\ntokn = "s3cret"', "the nearest is `influx.token`"),
        ('[influx]\nurl = "http://x"\ntoken = "s3cret\\n"', "line break"),
        ("keep_days = 3", "the nearest is `store.keep_days`"),
        ('sensitivity = "max"', '"low", "normal" or "high"'),
        ('[[limits]]\nchannel = "temprature"\nabove = 1', "did you mean `temperature`"),
        ('[[limits]]\nchannel = "lux"', "needs `above` or `below`"),
        ('[[limits]]\nchannel = "lux"\nabove = "5"', "`limits[0].above`"),
        ('site = "my lab"', "not a valid name"),
        ("version = 2", "newer Vedette"),
        ("site = ", "not valid TOML"),
    ],
)
def test_a_mistyped_setting_is_named(tmp_path, text, said):
    (tmp_path / "vedette.toml").write_text(text)
    with pytest.raises(SettingsError) as refusal:
        load_settings(tmp_path / "vedette.toml")
    assert said in str(refusal.value)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize("name", ["co", "probe1", "flux", "temp", "air_temperature", "in_humidity"])
def test_a_limit_may_name_a_channel_that_is_like_a_known_one(tmp_path, name):
    (tmp_path / "vedette.toml").write_text(f'[[limits]]\nchannel = "{name}"\nabove = 1')
    assert load_settings(tmp_path / "vedette.toml").limits[0].channel == name


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("status", "no gateway has run"),
        ("replay missing.csv", "missing.csv: No such file"),
        ("replay text --model text", "not a Vedette bundle"),
        ("replay text --incidents text", "would be overwritten"),
        ("replay missing.csv --incidents text", "would be overwritten"),
        ("replay missing.csv --report text", "would be overwritten"),
        ("train sensors --out text", "would be overwritten"),
        ("node add a --out text", "would be overwritten"),
        ("gateway --broker http://me:s3cret@x", "mqtt://HOST:PORT"),
        ("node add a/b", "not a valid name"),
        ("node remove a", "no node"),
        ("pair text", "not a file from"),
        ("hub pair lab", "needs --host"),
        ("status --jsn", "--json"),
        ("statsu", "statsu"),
        ("replay", "FILE"),
        ("import text --state text", "is a file"),
        ("export --from 01.05.2027", "as in 2027-01-31"),
        ("report --from 2027-04-01 --to 2027-04-31 --out a.csv", "'2027-04-31' is no day"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, arguments, said):
    (tmp_path / "text").write_text("hello")
    line = mistake(*arguments.split(), cwd=tmp_path, env=os.environ | {"XDG_DATA_HOME": str(tmp_path)})
    assert said in line
    assert "s3cret" not in line


def test_onnx_runtimes_usage_reporting_is_off(tmp_path):
    """With it on, the runtime makes a device id in the user's cache as it starts."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    log = write_log(tmp_path / "log.csv", readings(a=plain_room(0.1)))
    vedette("replay", log, env=environment | {"HOME": str(tmp_path)})
    assert list(tmp_path.iterdir()) == [log]


def test_help_loads_nothing_heavy():
    imported = vedette("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert [name for name in ("numpy", "torch", "pandas", "typer") if f" {name}\n" in imported] == ["typer"]


def test_the_doctor_passes_a_sound_installation_and_names_what_is_wrong(tmp_path, broker):
    settings = tmp_path / "vedette.toml"
    settings.write_text(f'[broker]\nurl = "{broker.url}"')
    assert "pass their test vectors" in vedette("doctor", "--state", tmp_path).stdout

    nowhere = f"127.0.0.1:{free_port()}"
    settings.write_text(f'[broker]\nurl = "mqtt://{nowhere}"\n[influx]\nurl = "http://{nowhere}"')
    (tmp_path / "alive").touch()
    os.utime(tmp_path / "alive", (4e9, 4e9))
    (tmp_path / "onnxruntime.py").write_text("import os, signal\nos.kill(os.getpid(), signal.SIGILL)")
    done = vedette("doctor", "--state", tmp_path, check=False, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.stderr == "vedette: there is a problem with: ONNX Runtime, broker, InfluxDB, clock\n"
    assert "illegal instruction" in done.stdout


def test_the_doctor_knows_a_32_bit_system(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "armv7l")
    assert "64-bit" in doctor._system().text


def test_systemd_accepts_the_units_and_rates_them_as_confined(tmp_path):
    state, units = tmp_path / "odd $name 100%", tmp_path / "units"
    vedette("service", "--state", state, "--units", units)
    vedette("hub", "pair", "lab", "--host", "127.0.0.1", "--hub", tmp_path / "hub", cwd=tmp_path)
    vedette("hub", "service", "--hub", tmp_path / "hub", "--units", units)
    checked = subprocess.run(["systemd-analyze", "verify", *units.iterdir()], capture_output=True, text=True)
    assert (checked.returncode, "vedette" in checked.stderr, len(list(units.iterdir()))) == (0, False, 4)
    for unit in units.glob("*.service"):
        subprocess.run(
            ["systemd-analyze", "security", "--offline=true", "--threshold=30", unit], check=True, capture_output=True
        )
    assert "WatchdogSec=" in (units / "vedette.service").read_text()


def test_adding_a_node_replaces_no_file(tmp_path):
    out = tmp_path / "closet.node.json"
    vedette("node", "add", "closet", "--state", tmp_path / "one", "--out", out)
    first = out.read_text()
    assert "there already" in mistake("node", "add", "closet", "--state", tmp_path / "other", "--out", out)
    assert out.read_text() == first
