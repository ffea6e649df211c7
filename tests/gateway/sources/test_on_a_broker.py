"""Sources through a real Mosquitto and a running gateway."""

import csv
import time
import urllib.request
from datetime import UTC, datetime

import pytest

from harness.browser import call
from harness.gateway import Client, RunningGateway, reading, wait_for
from tests.support.old_broker import OldBroker
from vedette_gateway.times import iso

CHEST = """
[[sources]]
format = "tasmota"
device = "chest"
node = "chest"
[[limits]]
channel = "temperature"
above = -15
minutes = 10
"""
MISSED = """
[[sources]]
format = "zigbee2mqtt"
device = "Pantri"
node = "pantry"
silent_minutes = 0.05
[[sources]]
format = "zigbee2mqtt"
device = "Hall"
node = "hall"
[[sources]]
format = "tasmota"
device = "shed"
node = "shed"
silent_minutes = 0.05
"""


def test_a_backlog_that_was_queued_while_the_gateway_was_stopped(tmp_path, broker):
    with RunningGateway(tmp_path, CHEST, broker.url) as gateway, Client(broker.port) as client:
        gateway.stop()
        sent_s = [int(time.time()) - 300 * n for n in range(48, 0, -1)]
        for number, time_s in enumerate(sent_s):
            in_denver = datetime.fromtimestamp(time_s - 7 * 3600, UTC).replace(tzinfo=None).isoformat()
            probe = {"Id": "A1", "Temperature": -3 if 6 <= number < 42 else -20}
            client.publish("tele/chest/SENSOR", {"Time": in_denver, "DS18B20": probe})
        gateway.start()
        wait_for(lambda: gateway.status()["incidents"])
        gateway.stop()
        gateway.start()
        rows = csv.DictReader(gateway.run("export").stdout.splitlines())
        assert [row["time"] for row in rows] == [iso(1000 * time_s) for time_s in sent_s]
        assert gateway.status()["repeated"] == 0  # so the broker was told of each


def test_like_topics_retained_wills_and_unused_values_reach_the_owner(tmp_path, broker):
    with Client(broker.port) as client:
        client.publish("tele/shed/LWT", b"Offline", retain=True)
        client.publish("zigbee2mqtt/Hall", {"temperature": 99}, retain=True)
        with RunningGateway(tmp_path, MISSED, broker.url) as gateway:
            for device in ("Pantry", "Garage door", "Hall"):
                client.publish(f"zigbee2mqtt/{device}", {"temperature": 9, "<b>linkquality": 50})
            wait_for(lambda: len(gateway.status()["open"]) == 2 and len(gateway.status()["unused"]) == 2)
            status = gateway.status()
            text = gateway.run("status").stdout
            with urllib.request.urlopen(gateway.address) as answer:
                page = answer.read().decode()
    summaries = {incident["node"]: incident["summary"] for incident in status["open"]}
    assert summaries["pantry"].endswith("Like topics were heard: zigbee2mqtt/Pantry")
    assert "has gone offline" in summaries["shed"]
    assert (status["readings"], status["rejected"]) == (1, 0)
    assert [(entry["topic"], entry["names"]) for entry in status["unused"]] == [
        ("zigbee2mqtt/Pantry", []),
        ("zigbee2mqtt/Hall", ["<b>linkquality"]),
    ]
    assert "zigbee2mqtt/Hall (<b>linkquality): not recognised" in text
    assert "&lt;b&gt;linkquality" in page


LORA = """
[[sources]]
format = "json"
topic = "v3/farm@ttn/devices/+/up"
match = { "end_device_ids.device_id" = "tank" }
node = "tank"
channels = { "uplink_message.decoded_payload.TempC_SHT" = "temperature" }
[[sources]]
format = "esphome"
device = "shed"
node = "shed"
channels = { floor = "leak" }
[[limits]]
channel = "leak"
above = 0
"""


def uplink(device, celsius):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f123Z")
    decoded = {"decoded_payload": {"TempC_SHT": celsius}}
    return {"end_device_ids": {"device_id": device}, "received_at": now, "uplink_message": decoded}


@pytest.mark.parametrize("is_strict", [False, True], ids=["refuses", "hangs up"])
def test_a_broker_that_speaks_only_mqtt_3(tmp_path, broker, is_strict):
    with OldBroker(broker, is_strict) as old, Client(broker.port) as client:
        client.publish("shed/binary_sensor/floor/state", b"ON", retain=True)
        client.publish("shed/sensor/temperature/state", b"99", retain=True)
        client.publish("vedette/milk/readings", {"temperature": 99}, retain=True)
        with RunningGateway(tmp_path, LORA, old.url) as gateway:
            [alarm] = wait_for(lambda: gateway.status()["open"])
            for device, celsius in (("well", 9), ("tank", 4.5)):
                client.publish(f"v3/farm@ttn/devices/{device}/up", uplink(device, celsius))
            client.publish("shed/sensor/temperature/state", b"12")
            client.publish("zigbee2mqtt/Hall", {"temperature": 20})
            client.subscribe("vedette/milk/ack").send("milk", reading(1))
            assert client.receive()[1]["seqs"] == [1]
            wait_for(lambda: gateway.status()["readings"] >= 4)
            assert [one["name"] for one in call(gateway, "/api/found")[1]] == ([] if is_strict else ["Hall"])
            values = {node["name"]: node["values"] for node in call(gateway, "/api/nodes")[1]}
            status = gateway.status()
    assert alarm["summary"].startswith("Leak sensor has been wet")
    assert values == {
        "milk": {"temperature": 21.1},
        "shed": {"leak": 1, "temperature": 12},
        "tank": {"temperature": 4.5},
    }
    assert (status["readings"], status["rejected"]) == (4, 0)
