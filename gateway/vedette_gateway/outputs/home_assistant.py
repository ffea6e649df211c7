"""Makes each node a device in Home Assistant, by MQTT discovery."""

from importlib.metadata import version
from typing import Any

import msgspec

from vedette_gateway.intake.mqtt import MqttLink
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.runtime.inbox import Reply
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.times import Clock
from vedette_gateway.wording.summaries import summary
from vedette_models.channels import channel

DEVICE_CLASSES = {"temperature": "temperature", "humidity": "humidity", "lux": "illuminance", "co2": "carbon_dioxide"}
PUBLISH_EVERY_S = 2


def discovery(site: str, node: str, channels: list[str]) -> dict[str, Any]:
    device = f"vedette_{site}_{node}"
    gateway = {"topic": gateway_topic(site)}
    components = {}
    for name in channels:
        sensor: dict[str, Any] = {
            "platform": "sensor",
            "unique_id": f"{device}_channel_{name}",
            "name": channel(name).label,
            "state_class": "measurement",
            "value_template": f"{{{{ value_json.channels.get('{name}') }}}}",
            "availability": [gateway, {"topic": f"vedette/{node}/availability"}],
            "availability_mode": "all",
        }
        if channel(name).unit:
            sensor["unit_of_measurement"] = channel(name).unit
        if name in DEVICE_CLASSES:
            sensor["device_class"] = DEVICE_CLASSES[name]
        components["channel_" + name.replace(".", "-dot-")] = sensor
    # A silent node is a problem, so this flag stays available for as long as the gateway is.
    components["problem"] = {
        "platform": "binary_sensor",
        "unique_id": f"{device}_problem",
        "device_class": "problem",
        "value_template": "{{ 'ON' if value_json.incidents else 'OFF' }}",
        "json_attributes_topic": f"vedette/{node}/state",
        "json_attributes_template": "{{ {'incidents': value_json.incidents, 'notices': value_json.notices} | tojson }}",
        "availability": [gateway],
    }
    return {
        "device": {"identifiers": [device], "name": node, "manufacturer": "Vedette"},
        "origin": {"name": "Vedette", "sw_version": version("vedette")},
        "state_topic": f"vedette/{node}/state",
        "components": components,
    }


def gateway_topic(site: str) -> str:
    return f"vedette/{site}.gateway/availability"


class HomeAssistant:
    def __init__(self, prefix: str, site: str, pipeline: Pipeline, link: MqttLink, clock: Clock) -> None:
        self._prefix = prefix
        self._site = site
        self._pipeline = pipeline
        self._link = link
        self._birth_topic = f"{prefix}/status"
        self._announced: dict[str, list[str]] = {}
        self.changed: set[str] = set()  # the nodes to publish
        self._publishing = Every(PUBLISH_EVERY_S, clock)
        link.client.will_set(gateway_topic(site), b"offline", retain=True)
        link.farewell = (gateway_topic(site), b"offline")
        link.listen([self._birth_topic], self._hear_birth)
        link.on_connected.append(self.announce_all)

    def announce_all(self) -> None:
        self._link.publish(gateway_topic(self._site), b"online", retain=True)
        self._announced.clear()
        self.changed.update(self._pipeline.known_nodes())

    def publish(self) -> None:
        if not self._link.is_connected or not self._publishing.is_due():
            return
        nodes = self._pipeline.known_nodes()  # one that never came is a problem too
        gone = {node for node in self._announced if node not in nodes or nodes[node].retired}
        for node in (self.changed & nodes.keys()) | gone:
            self._publish_node(node, nodes.get(node) or NodeInfo(retired=True))
        self.changed.clear()

    def _publish_node(self, node: str, info: NodeInfo) -> None:
        topic = f"{self._prefix}/device/vedette_{self._site}_{node}/config"
        if info.retired:
            self._announced.pop(node, None)
            for retained in (topic, f"vedette/{node}/state", f"vedette/{node}/availability"):
                self._link.publish(retained, b"", retain=True)  # an empty message removes it
            return
        if self._announced.get(node) != info.channels:
            self._announced[node] = list(info.channels)
            self._link.publish(topic, msgspec.json.encode(discovery(self._site, node, info.channels)), retain=True)
        view = self._pipeline.view(node)
        still_open = view.open_incidents
        state = {
            "channels": view.values,
            "incidents": [summary(incident) for incident in still_open if incident.severity == "alarm"],
            "notices": [summary(incident) for incident in still_open if incident.severity == "notice"],
        }
        is_silent = info.is_only_imported or any(incident.kind == "silent" for incident in still_open)
        self._link.publish(f"vedette/{node}/state", msgspec.json.encode(state), retain=True)
        self._link.publish(f"vedette/{node}/availability", b"offline" if is_silent else b"online", retain=True)

    def _hear_birth(self, topic: str, _payload: bytes, _reply: Reply) -> bool:
        if topic != self._birth_topic:
            return False
        self._pipeline.gate.batch.n_messages += 1
        self.announce_all()
        return True
