"""Settings and applications over the air: real firmware, gateway and broker."""

import json
import os
import re
from itertools import groupby

import pytest
from cryptography.fernet import Fernet

from harness.browser import call
from harness.gateway import Client, mistake
from tests.support.node_fleet import Fleet, changed_application, edited_sources
from tests.support.node_site import WIFI, ask_health, measured, until
from vedette_firmware import application
from vedette_firmware.credentials import new_key
from vedette_firmware.settings import NodeSettings, Wifi
from vedette_gateway.commands.requests import send
from vedette_gateway.commands.types import CancelChanges, ReloadSettings

SECRET = "correct horse 9"
LIMITS = """
[[limits]]
node = "freezer"
channel = "temperature"
above = -15
[[limits]]
node = "freezer"
channel = "humidity"
above = 90
minutes = 1
"""


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path, LIMITS) as running:
        yield running


def has_lost_nothing(fleet, node):
    taken = set(measured(fleet.boards[node]))
    until(lambda: {round(one.values["lux"] * 1.2) for one in fleet.readings(node) if "lux" in one.values} >= taken)
    return True


def health(fleet, node):
    return call(fleet.gateway, f"/api/nodes/{node}")[1]["health"]


def test_one_node_goes_first_and_one_that_is_away_gets_it_on_its_return(fleet, tmp_path):
    fleet.add("desk", NodeSettings(period_s=10), speed=5)
    fleet.gateway.configure(f'[[serial]]\nport = "{fleet.boards["desk"].port}"\nnode = "desk"\n')
    send(fleet.state, ReloadSettings())
    for node in ("closet", "away"):
        fleet.add(node)
        fleet.await_readings(node)
    fleet.boards["away"].change(ssid=None)
    fleet.boards["away"].reset()
    until(lambda: ask_health(fleet.boards["away"])["reset_cause"] == "watchdog")

    sources = edited_sources(tmp_path / "mine")
    said = fleet.gateway.run("node", "update", "desk", "closet", "--from", sources).stdout
    steps = re.findall(r"(\w+), the application \w+: (being sent|on trial|done)", fleet.gateway.log)
    assert [node for node, _ in groupby(node for node, _ in steps)] in (["desk", "closet"], ["closet", "desk"])
    assert {"desk: done", "closet: done"} <= set(said.splitlines())

    rollout = fleet.update("away", "closet", files=application.compiled_update(sources))
    until(lambda: fleet.changes(rollout)["closet"].stage == "current")
    fleet.gateway.kill()
    fleet.gateway.start()
    fleet.boards["away"].change(ssid="simulated")
    assert fleet.outcome(rollout) == {"away": "done", "closet": "runs it already"}

    build = application.build_of(application.compiled_update(sources))
    for node in fleet.boards:
        assert fleet.settings_of(node)["folder"] == "app-b"
        until(lambda: (health(fleet, node) or {}).get("build") == build)  # noqa: B023
        assert has_lost_nothing(fleet, node)
    assert fleet.boards["desk"].n_overrun_bytes == 0
    assert fleet.gateway.status()["rejected"] == 0
    assert "on a cable" in fleet.outcome(fleet.set("desk", wifi=WIFI))["desk"]


BREAKAGES = {
    "it crashed (ImportError": ("app.py", "import gc", "import nothing"),
    "it hung": ("app.py", "import gc", "__import__('time').real.sleep(99)"),
    "confirmed no reading": ("links/uplink.py", "self.link.open()", "asyncio.sleep(999)"),
    "had no humidity, temperature": ("sensors/dht22.py", "    if not any(frame):", "    if any(frame):"),
    "jumped from -18.0 °C to 18.0 °C": ("sensors/dht22.py", "else 0x8000 - temperature", "else temperature - 0x8000"),
    "did not answer the gateway's orders": ("links/uplink.py", '"order" in message', "False"),
}


def test_a_broken_application_leaves_the_node_as_it_was_and_reaches_no_other(fleet):
    """Each on a node of its own, side by side."""
    rollouts = {}
    fleet.add("spared", speed=1).power_off()
    for number, (reason, edit) in enumerate(BREAKAGES.items()):
        node = f"n{number}"
        speed = 10 if edit[0].startswith("sensors") else 40  # the gateway needs time to see those readings
        fleet.add(node, temperature=-18, speed=speed, hang_s=3 if reason == "it hung" else None)
        fleet.await_readings(node)
        rollouts[node] = reason, fleet.update(node, "spared", files=changed_application(*edit))
    for node, (reason, rollout) in rollouts.items():
        outcome = fleet.outcome(rollout, 200)
        assert outcome[node].startswith("went back"), outcome
        assert reason in outcome[node]
        assert outcome["spared"] == f"not sent: {node} tried it first, and went back"
        assert fleet.settings_of(node)["folder"] == "app-a"
        assert fleet.await_readings(node, 2).values["temperature"] == -18
        assert health(fleet, node)["went_back"]
        assert has_lost_nothing(fleet, node)
        fleet.boards[node].power_off()
    until(lambda: sum("went back" in one["summary"] for one in fleet.gateway.status()["open"]) == len(BREAKAGES))


def test_a_wrong_wifi_password_hides_no_thaw_and_a_second_network_outlives_the_router(fleet):
    board = fleet.add("freezer", temperature=-18)
    fleet.await_readings("freezer")
    environment = os.environ | {"VEDETTE_WIFI_PASSWORD": SECRET}
    state = ("--state", fleet.state.path)
    assert "choose at most 60 s" in mistake("node", "set", "freezer", "--period", 120, *state)
    assert fleet.outcome(fleet.set("freezer", second_wifi=WIFI, period_s=10)) == {"freezer": "done"}

    rollout = fleet.set("freezer", wifi=Wifi("simulated", SECRET))
    until(lambda: fleet.changes(rollout)["freezer"].stage != "waiting")
    board.change(temperature=-2)
    assert fleet.outcome(rollout) == {"freezer": "went back: it could not join (wrong password)"}
    until(lambda: any(one["kind"] == "limit" for one in fleet.gateway.status()["open"]))
    settings = fleet.settings_of("freezer")
    assert (settings["wifi"]["password"], settings["period_s"]) == ("simulated", 10)

    fleet.gateway.stop()
    fleet.gateway.run("node", "set", "freezer", "--second-wifi", "new router", "--wait", 0, env=environment)
    assert list(fleet.state.requests.iterdir())
    assert not [path for path in fleet.state.path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    fleet.gateway.start()
    until(lambda: (health(fleet, "freezer") or {}).get("second_wifi") == "new router", explain=fleet.explain)
    board.change(ssid="new router", password=SECRET)
    board.reset()
    until(lambda: health(fleet, "freezer")["wifi"] == "new router")
    # The network that works is never the one that a new second one replaces.
    assert fleet.outcome(fleet.set("freezer", second_wifi=None)) == {"freezer": "done"}
    assert fleet.settings_of("freezer")["wifi"] == {"ssid": "new router", "password": SECRET}

    assert has_lost_nothing(fleet, "freezer")
    assert not [path for path in fleet.state.path.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert SECRET not in fleet.gateway.log + board.transcript.decode()


def test_on_a_shared_broker_nothing_can_be_read_forged_or_replayed(tmp_path, site):
    """The test's own open broker, on which anyone reads and writes every topic."""
    fleet = Fleet(tmp_path)
    fleet.gateway.broker = f"mqtt://127.0.0.1:{site.plain_port}"
    site.answer = lambda _: []
    with fleet, Client(site.plain_port) as stranger:
        stranger.subscribe("vedette/#")
        board = fleet.add("closet", login=site.credentials(key=new_key()))
        fleet.await_readings("closet")
        assert fleet.outcome(fleet.set("closet", period_s=20, second_wifi=Wifi("next", SECRET))) == {"closet": "done"}
        recorded = list(stranger.inbox.queue)
        assert fleet.outcome(fleet.set("closet", period_s=10)) == {"closet": "done"}
        orders = [payload for _, payload in recorded if payload.startswith(b'{"order"')]
        answers = [payload for _, payload in recorded if payload.startswith(b'{"answer"')]
        assert len(orders) >= 3
        assert not any(SECRET.encode() in payload for _, payload in stranger.inbox.queue)

        own = Fernet(fleet.logins["closet"].key)
        last = [payload for _, payload in stranger.inbox.queue if payload.startswith(b'{"answer"')][-1]
        ticket = json.loads(own.decrypt(json.loads(last)["answer"]))["ticket"]
        head = {"action": "try", "change": "x", "ticket": ticket, "echo": "", "checksum": None}
        order = json.dumps(head).encode() + b'\n{"period_s": 300}'
        genuine = own.encrypt(order).decode()
        tokens = [Fernet(new_key()).encrypt(order).decode(), order.decode(), "", None, [1], "é" * 9, genuine[:-8]]
        tokens += [genuine[:at] + "AB"[genuine[at] == "A"] + genuine[at + 1 :] for at in range(0, len(genuine) - 4, 23)]
        tokens += [json.loads(answer)["answer"] for answer in answers]
        n_starts = board.transcript.count(b"rst:")
        for payload in [json.dumps({"order": token}).encode() for token in tokens] + orders:
            stranger.publish("vedette/closet/ack", payload)
        fleet.await_readings("closet", 3)
        assert (board.transcript.count(b"rst:"), fleet.settings_of("closet")["period_s"]) == (n_starts, 10)
        # The control: only its seal, or its ticket, kept each of those from being obeyed.
        stranger.publish("vedette/closet/ack", {"order": genuine})
        until(lambda: board.transcript.count(b"rst:") > n_starts)

        board.power_off()
        rollout = fleet.set("closet", period_s=20)
        for answer in answers:
            stranger.publish("vedette/closet/health", answer)
        send(fleet.state, ReloadSettings())
        assert fleet.changes(rollout)["closet"].stage == "waiting"
        send(fleet.state, CancelChanges(["closet"]))
        assert fleet.outcome(rollout) == {"closet": "cancelled"}
