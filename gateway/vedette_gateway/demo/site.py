"""Runs the demo: a real gateway and broker, and the real firmware on five simulated boards."""

import shutil
import socket
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from vedette_firmware.credentials import Credentials, new_key
from vedette_firmware.programs import find_program
from vedette_firmware.simulator.bench import wifi_board
from vedette_firmware.simulator.world import World
from vedette_gateway.broker.accounts import Accounts, new_password
from vedette_gateway.broker.certificates import ensure_certificates
from vedette_gateway.broker.node_keys import NodeKeys
from vedette_gateway.daemon.gateway import Gateway
from vedette_gateway.demo.scenes import HISTORY_MIN, SCENES
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.load import split_address
from vedette_gateway.settings.schema import DEFAULT_HTTP, Broker, Settings
from vedette_gateway.settings.source import SettingsSource
from vedette_gateway.state import State
from vedette_gateway.times import MINUTE_MS, Clock, duration
from vedette_gateway.updates.nodes.changes import changes_file
from vedette_gateway.wording.summaries import KIND_NAMES, summary
from vedette_models.errors import VedetteError

PERIOD_S = 60
LOOPBACK = "127.0.0.1"


def run_demo(folder: Path | None, seconds: float | None, stop: threading.Event) -> None:
    for program in ("mosquitto", "micropython"):
        find_program(program)  # fetched now if need be, so that it takes nothing from `seconds`
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="vedette-demo-")))
        state = _claim(State.at(folder or scratch / "gateway"), stack)
        port = _free_port(0)
        clock = Clock()
        logins = [_add_node(state, scene.node, port) for scene in SCENES]
        page = state.settings().http.listen or f"{LOOPBACK}:{_free_port(split_address(DEFAULT_HTTP)[1])}"

        def on_loopback(settings: Settings) -> Settings:
            http = replace(settings.http, listen=page)
            return replace(settings, broker=Broker(listen=f"{LOOPBACK}:{port}"), http=http, serial=[])

        gateway = Gateway(state, SettingsSource(state.settings_file, on_loopback), clock, stack)
        narrator = Narrator(clock)
        gateway.pipeline.on_commit(narrator.hear)
        narrator.introduce(str(gateway.context.vitals.statuses()["page"].description), state.path)
        for scene, login in zip(SCENES, logins, strict=True):
            script = scratch / f"{scene.node}.csv"
            script.write_text(scene.script(clock.wall_ms()))
            world = World(script=str(script), behind_s=HISTORY_MIN * 60)
            stack.enter_context(wifi_board(scratch / scene.node, login, PERIOD_S, world))
        if seconds is not None:
            timer = threading.Timer(seconds, stop.set)
            stack.callback(timer.cancel)
            timer.start()
        gateway.run(stop)
        print(f"\nStored {narrator.n_readings:,} readings and opened {narrator.n_incidents} incidents.")


class Narrator:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._started_s = clock.monotonic_s()
        self._behind = {scene.node for scene in SCENES}
        self._page = ""
        self._told: dict[int, str] = {}  # each incident's severity, by its id
        self.n_readings = 0

    @property
    def n_incidents(self) -> int:
        return len(self._told)

    def introduce(self, page: str, folder: Path) -> None:
        self._page = page
        print(
            f"{len(SCENES)} simulated boards run the node's firmware. Each lives through "
            f"{duration(HISTORY_MIN * MINUTE_MS)} with no Wi-Fi, then sends\nits backlog to the gateway, which "
            "learns each room from it. What is staged, unknown to the gateway:\n"
        )
        for scene in SCENES:
            story = f"{scene.fault.minutes_ago} min ago, {scene.fault.story}" if scene.fault else "nothing"
            print(f"  {scene.node:<14} {story}")
        print(f"\nThe gateway's page: {page}")
        print(f"To change its nodes over the air: vedette node update --all --state {folder}\n")
        self._say("The boards are living through their days. This takes about half a minute.")

    def hear(self, readings: Sequence[Reading], news: list[Incident]) -> None:
        self.n_readings += len(readings)
        now_ms = self._clock.wall_ms()
        for incident in news:
            if incident.closed is not None:
                self._say(f"Closed: number {incident.id} at {incident.node}")
            elif incident.id not in self._told:
                self._tell_of_new(incident, now_ms)
            elif self._told[incident.id] == incident.severity:
                self._say(f"Worse: number {incident.id} at {incident.node}: {summary(incident)}")
            else:
                self._tell_of_alarm(incident, now_ms)
        if self._behind:
            self._behind -= {reading.node for reading in readings if reading.time > now_ms - 2 * PERIOD_S * 1000}
            if not self._behind:
                self._say(f"All have caught up, and now report once a minute. See {self._page}; Ctrl-C ends the demo.")

    def _tell_of_new(self, incident: Incident, now_ms: int) -> None:
        """In a backlog, a notice may have grown into an alarm before anything is heard of it."""
        self._told[incident.id] = "notice" if incident.escalated else incident.severity
        ago = duration(max(0, now_ms - incident.opened))
        kind = f"{self._told[incident.id]}, {KIND_NAMES[incident.kind]}"
        self._say(f"Incident {incident.id} at {incident.node}, {ago} ago ({kind}): {summary(incident)}")
        if incident.escalated:
            self._tell_of_alarm(incident, now_ms)

    def _tell_of_alarm(self, incident: Incident, now_ms: int) -> None:
        self._told[incident.id] = "alarm"
        ago = duration(max(0, now_ms - (incident.escalated or now_ms)))
        self._say(f"Now an alarm: number {incident.id} at {incident.node} grew enough to do harm {ago} ago")

    def _say(self, text: str) -> None:
        print(f"{self._clock.monotonic_s() - self._started_s:4.0f} s  {text}", flush=True)


def _claim(state: State, stack: ExitStack) -> State:
    """An earlier demo's history is thrown away. A real gateway's folder is never touched."""
    marker = state.path / "demo"
    if not marker.is_file() and (state.database.exists() or Accounts(state.keys).names()):
        raise VedetteError(f"{state.path} belongs to a gateway; give the demo a folder of its own")
    stack.callback(state.create().lock().release)
    marker.write_text("The demo made this folder, and empties it when it runs here again.\n")
    for path in state.path.glob(f"{state.database.name}*"):
        path.unlink()
    changes_file(state).unlink(missing_ok=True)
    shutil.rmtree(state.broker, ignore_errors=True)
    return state


def _add_node(state: State, node: str, port: int) -> Credentials:
    authority = ensure_certificates(state.keys).read_text()
    key = new_key()
    login = Credentials(node=node, password=new_password(), ca=authority, hosts=[LOOPBACK], port=port, key=key)
    NodeKeys(state.keys).set(node, key)
    Accounts(state.keys).set(node, login.password)
    return login


def _free_port(preferred: int) -> int:
    try:
        with socket.create_server((LOOPBACK, preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return _free_port(0)
