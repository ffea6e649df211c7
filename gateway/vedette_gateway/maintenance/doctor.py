"""What is wrong with an installation, and the fix."""

import platform
import shutil
import signal
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from vedette_firmware.errors import FirmwareError
from vedette_gateway.daemon.clock_trust import TIMESYNC, ClockTrust
from vedette_gateway.maintenance import connections
from vedette_gateway.maintenance.findings import Finding, note, ok, problem
from vedette_gateway.settings.load import keep_private
from vedette_gateway.settings.schema import Settings
from vedette_gateway.settings.source import SettingsSource
from vedette_gateway.state import State
from vedette_gateway.store.database import opened
from vedette_gateway.store.last_good import usable_settings
from vedette_gateway.store.nodes import current_nodes
from vedette_gateway.store.retention import LOW_DISK_BYTES
from vedette_gateway.times import Clock
from vedette_models.errors import VedetteError


def examine(state: State, config: Path | None) -> Iterator[tuple[str, Finding]]:
    yield "system", _system()
    runtime = _runtime()
    yield "ONNX Runtime", runtime
    checks: dict[str, Callable[[State, Settings], Finding | None]] = {
        "gateway": _gateway,
        "broker": connections.check_broker,
        "other broker": connections.check_other_broker,
        "Home Assistant": connections.check_home_assistant,
        "notifications": connections.check_notifications,
        "InfluxDB": connections.check_influx,
        "pairing": connections.check_pairing,
        "clock": _clock,
        "disk": _disk,
        "store": _store,
        "secrets": _secrets,
    }
    if runtime.level == "ok":  # these import it
        checks |= {"page": connections.check_page, "models": _models, "traffic": _traffic}
    settings = Settings()
    source = SettingsSource(config or state.settings_file, must_exist=config is not None)
    try:
        settings, damage = usable_settings(state, source)
        if damage:
            yield "settings", problem(damage)
        else:
            keep_private(source.file, settings)
    except (VedetteError, OSError) as error:
        yield "settings", problem(str(error))
        del checks["notifications"]
    for name, check in checks.items():
        try:
            finding = check(state, settings)
        except (VedetteError, FirmwareError, OSError) as error:
            finding = problem(str(error))
        if finding:
            yield name, finding


def _system() -> Finding:
    if struct.calcsize("P") < 8 or platform.machine().startswith(("armv6", "armv7", "i386", "i686")):
        return problem(
            f"this system ({platform.machine()}) is 32-bit, "
            "and ONNX Runtime needs 64; install the 64-bit Raspberry Pi OS"
        )
    return ok(f"{platform.machine()}, Python {platform.python_version()}")


def _runtime() -> Finding:
    """In a child, since a build for another processor kills the process that imports it."""
    done = subprocess.run(
        [sys.executable, "-c", "import onnxruntime as o; print(o.__version__)"], capture_output=True, text=True
    )
    if done.returncode == -signal.SIGILL:
        return problem("it dies with an illegal instruction on this processor; run: pip install --upgrade onnxruntime")
    if done.returncode:
        cause = (done.stderr.strip().splitlines() or [f"status {done.returncode}"])[-1]
        return problem(f"it does not load ({cause}); run: pip install --force-reinstall onnxruntime")
    return ok(done.stdout.strip())


def _gateway(state: State, _: Settings) -> Finding:
    if not state.is_running():
        return note(f"not running in {state.path}; start it with `vedette gateway` or `vedette service`")
    if problems := state.live().get("problems"):
        return problem("; ".join(f"{part.replace('_', ' ')}: {text}" for part, text in problems.items()))
    return ok("running")


def _clock(state: State, _: Settings) -> Finding:
    fix = "connect the gateway to a time server, or fit a clock battery"
    if ClockTrust(state.path, Clock()).is_behind(Clock().wall_ms()):
        return problem(f"it is behind the time that the gateway last ran at; {fix}")
    if TIMESYNC.exists() and not (TIMESYNC / "synchronized").exists():
        return note(f"it is not synchronised, so it will be wrong after a power cut; {fix}")
    return ok("not known to be wrong")


def _disk(state: State, _: Settings) -> Finding:
    free = shutil.disk_usage(next(path for path in (state.path, *state.path.parents) if path.exists())).free
    if free < 5 * LOW_DISK_BYTES:
        return problem(f"only {free / 1e6:.0f} MB are free; make room, or lower store.max_gb")
    return ok(f"{free / 1e9:.1f} GB free")


def _store(state: State, _: Settings) -> Finding | None:
    if not state.database.exists():
        return None
    from vedette_gateway.store.database import damage_marker, is_sound

    with opened(state.database) as database:
        if not is_sound(database):
            damage_marker(state.database).touch()
            return problem("it is damaged; restart the gateway, which then saves all that can be read")
        current_nodes(database)
    return ok("sound")


def _secrets(state: State, _: Settings) -> Finding | None:
    if state.keys.exists() and state.keys.stat().st_mode & 0o077:
        return problem(f"others can read {state.keys}; run: chmod go= {state.keys}")
    return None


def _models(state: State, _: Settings) -> Finding:
    from vedette_gateway.traffic.watcher import Watcher
    from vedette_gateway.updates.model_store import KINDS, ModelStore
    from vedette_models.bundles.feature_sets import RETIRED_ADVICE
    from vedette_models.bundles.file import load_bundle, starter_path
    from vedette_models.sensor_model import SensorModel

    model_store = ModelStore(state.models)
    names = []
    for kind in KINDS:
        make_model = SensorModel if kind == "sensors" else Watcher
        wanted: Sequence[str | None] = model_store.wanted(kind)
        for installed in wanted or [None]:
            if installed and model_store.is_retired(installed):
                return Finding("note", f"the starter is used in place of {installed}: {RETIRED_ADVICE}")
            try:
                make_model(load_bundle(model_store.path(installed) if installed else starter_path(kind)))
            except (VedetteError, OSError) as error:
                fix = f"install it again, or run: vedette model rollback --kind {kind}"
                return problem(f"{error}; {fix if installed else 'reinstall Vedette'}")
            names.append(f"{kind} {installed or 'starter'}")
    return ok(f"{' and '.join(names)} pass their test vectors")


def _traffic(state: State, settings: Settings) -> Finding:
    if live := state.live():
        return note(live["parts"]["traffic"])
    if not settings.traffic.interface:
        return note("not watched; set traffic.interface")
    from vedette_gateway.traffic.interface import check_interface

    if failure := check_interface(settings.traffic.interface):
        return problem(failure)
    return note("on a switch, a Pi sees little beyond its own traffic; see docs/traffic.md")
