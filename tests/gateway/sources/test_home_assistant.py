"""Both ways between a gateway and a real Home Assistant. It is one test, so that Home Assistant starts only once."""

import csv
import time

from harness.browser import call
from harness.gateway import Client, RunningGateway, wait_for
from harness.home_assistant import HomeAssistant
from tests.support.announcing import ZIGBEE_DOOR
from vedette_gateway.intake.found.entities import OWN_MARK
from vedette_gateway.maintenance.connections import check_home_assistant

CHEST = "sensor.chest"
FLOOR = "binary_sensor.floor"
IN_FAHRENHEIT = {"friendly_name": "Chest", "device_class": "temperature", "unit_of_measurement": "°F"}
MOISTURE = {"friendly_name": "Floor", "device_class": "moisture"}
LIMIT = '[[limits]]\nchannel = "temperature"\nabove = -15\n'
N_PAST = 3 * 48


def past():
    """Three days, with a thaw in the second."""
    now_s = time.time()
    degrees = [30 + n % 3 if 60 < n < 70 else -4 + n % 3 * 1.8 for n in range(N_PAST)]
    states = [[CHEST, str(value), IN_FAHRENHEIT, now_s - 1800 * (N_PAST - n)] for n, value in enumerate(degrees)]
    return [[FLOOR, "off", MOISTURE, now_s - 20 * 86_400], *states, ["sensor.mood", "calm", {}, now_s]]


def post(gateway, path, body):
    status, answer = call(gateway, f"/api/{path}", "POST", body, X_Requested_With="test")
    assert status == 200, answer


def found(gateway):
    return {one["name"]: one for one in call(gateway, "/api/found")[1]}


def values(gateway, node):
    return call(gateway, f"/api/nodes/{node}")[1].get("values")


def test_entities_in_both_directions(tmp_path, broker):
    (tmp_path / "assistant").mkdir()
    with HomeAssistant(tmp_path / "assistant", broker, past()) as assistant, Client(broker.port) as client:
        for topic, config in ZIGBEE_DOOR.announcements:
            client.publish(topic, config, retain=True)
        with RunningGateway(tmp_path, LIMIT) as gateway:
            connect(gateway, assistant)
            start_from_history(gateway)
            catch_up_after_an_absence(gateway, assistant)
            show_a_node_there(gateway, assistant, broker, client)
            press_its_buttons(gateway, assistant)
            assistant.kill()
            wait_for(lambda: "home_assistant" in gateway.status()["problems"])
    assert assistant.token not in gateway.log
    assert "mqtt" not in (assistant.folder / "log").read_text()  # it had no complaint about any announcement


def connect(gateway, assistant):
    post(gateway, "connections/home_assistant", {"url": assistant.url, "token": "wrong"})
    wait_for(lambda: "refused the token" in call(gateway, "/api/connections")[1]["home_assistant"]["problem"])
    post(gateway, "connections/home_assistant", {"url": assistant.url, "token": assistant.token})
    wait_for(lambda: len(found(gateway)) == 3)
    assert {name: (sorted(one["channels"]), one["values"]) for name, one in found(gateway).items()} == {
        "Cellar door": (["battery", "door"], {}),
        "Chest": (["temperature"], {"temperature": -18}),
        "Floor": (["leak"], {"leak": 0}),
    }
    assert assistant.token not in call(gateway, "/found")[1]
    assert check_home_assistant(gateway.state, gateway.state.settings()).level == "ok"


def start_from_history(gateway):
    for name in ("Floor", "Chest"):
        post(gateway, f"found/{found(gateway)[name]['id']}", {"node": name.lower()})
    wait_for(lambda: gateway.status()["readings"] >= N_PAST + 3)
    rows = [row for row in csv.DictReader(gateway.run("export").stdout.splitlines()) if row["node"] == "chest"]
    assert (len(rows), max(float(row["temperature"]) for row in rows)) == (N_PAST + 1, 0)
    assert call(gateway, "/api/nodes/chest")[1]["learned"] > 0.5
    assert (gateway.status()["incidents"], values(gateway, "floor")) == (0, {"leak": 0})


def catch_up_after_an_absence(gateway, assistant):
    assistant.set(CHEST, -13, IN_FAHRENHEIT)
    wait_for(lambda: values(gateway, "chest") == {"temperature": -25})
    gateway.stop()
    n_readings = gateway.status()["readings"]
    for state in ("on", "off"):
        assistant.set(FLOOR, state, MOISTURE)
    for state in (14, "unavailable", 23):
        assistant.set(CHEST, state, IN_FAHRENHEIT)
    gateway.start()
    wait_for(lambda: len(gateway.status()["open"]) == 2 and values(gateway, "chest") == {"temperature": -5})
    status = gateway.status()
    assert sorted((one["node"], one["kind"]) for one in status["open"]) == [("chest", "limit"), ("floor", "limit")]
    assert (status["readings"], values(gateway, "floor")) == (n_readings + 4, {"leak": 0})


def entities_of(assistant, node):
    states = assistant.states().values()
    return {one["attributes"]["friendly_name"]: one for one in states if one["attributes"].get(OWN_MARK) == node}


def show_a_node_there(gateway, assistant, broker, client):
    number = {"platform": "sensor", "unique_id": "vedette_home_milk_channel_door", "state_topic": "vedette/milk/state"}
    earlier = {
        "device": {"identifiers": ["vedette_home_milk"], "name": "milk", "manufacturer": "Vedette"},
        "origin": {"name": "Vedette"},
    }
    earlier["components"] = {"channel_door": number | {"name": "Door", "value_template": "0"}}
    client.publish("homeassistant/device/vedette_home_milk/config", earlier, retain=True)
    wait_for(lambda: "sensor.milk_door" in assistant.states())

    post(gateway, "connections/broker", {"url": broker.url})
    post(gateway, "settings/nodes", {"milk": {"label": "Milk fridge"}})
    readings = {
        "temperature": 4.5,
        "probe_0316a2794bff": 3,
        "door": 1,
        "leak": 0,
        "power": 63,
        "energy": 4.25,
        "battery": 80,
        "pressure": 990,
    }
    with Client(credentials=gateway.add_node("milk"), client_id="milk") as node:
        now_ms = round(time.time() * 1000)
        node.send("milk", [readings | {"ts": now_ms - 300_000 * n} for n in reversed(range(40))])
    wait_for(lambda: values(gateway, "milk"))
    post(gateway, "connections/home_assistant", {"url": assistant.url, "token": assistant.token, "enabled": True})
    wait_for(lambda: len(entities_of(assistant, "milk")) == 15)
    wait_for(
        lambda: all(
            one["state"] != "unknown"
            for key, one in entities_of(assistant, "milk").items()
            if "button" not in one["entity_id"]
        )
    )
    shown = {
        name.removeprefix("Milk fridge "): (
            one["entity_id"].partition(".")[0],
            one["attributes"].get("device_class"),
            one["attributes"].get("unit_of_measurement"),
            one["state"],
        )
        for name, one in entities_of(assistant, "milk").items()
    }
    assert abs(float(shown["Temperature expected"][3]) - 4.5) < 0.5
    assert shown["Incident"][3].startswith("Temperature is 4.5 °C, above the limit")
    assert {name: one for name, one in shown.items() if not name.endswith(("expected", "Incident"))} == {
        "Temperature": ("sensor", "temperature", "°C", "4.5"),
        "Probe 0316a2794bff": ("sensor", "temperature", "°C", "3.0"),
        "Door": ("binary_sensor", "door", None, "on"),
        "Leak sensor": ("binary_sensor", "moisture", None, "off"),
        "Power": ("sensor", "power", "W", "63.0"),
        "Energy": ("sensor", "energy", "kWh", "4.25"),
        "Battery": ("sensor", "battery", "%", "80.0"),
        "Pressure": ("sensor", "pressure", "hPa", "990.0"),
        "Problem": ("binary_sensor", "problem", None, "on"),
        "Acknowledge": ("button", None, None, "unknown"),
        "Pause for an hour": ("button", None, None, "unknown"),
    }
    assert "sensor.milk_door" not in assistant.states()
    wait_for(lambda: not gateway.status()["problems"])
    assert [(one["name"], one["system"]) for one in call(gateway, "/api/found")[1]] == [("Cellar door", "Zigbee2MQTT")]


def press_its_buttons(gateway, assistant):
    for name in ("Acknowledge", "Pause for an hour"):
        assistant.call(
            "services/button/press", {"entity_id": entities_of(assistant, "milk")[f"Milk fridge {name}"]["entity_id"]}
        )
    [pause] = wait_for(lambda: call(gateway, "/api/pauses")[1])
    acknowledged = {one["node"]: one["acknowledged"] for one in call(gateway, "/api/incidents")[1]}
    assert (pause["nodes"], acknowledged) == (["milk"], {"milk": True, "chest": False, "floor": False})
