"""Makes each node a device in Home Assistant, by MQTT discovery."""

from collections import deque
from importlib.metadata import version
from typing import Any

import msgspec

from vedette_gateway.intake.found.entities import OWN_MARK
from vedette_gateway.intake.mqtt import MqttLink
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.runtime.inbox import Reply
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.settings import schema
from vedette_gateway.times import Clock
from vedette_gateway.wording.summaries import summary
from vedette_gateway.wording.units import Units
from vedette_models.channels import channel
from vedette_models.series.quantities import UNSCORED

CLASS_BY_UNIT = {"°C": "temperature", "lx": "illuminance", "ppm": "carbon_dioxide", "W": "power", "kWh": "energy"}
CLASS_BY_UNIT |= {"V": "voltage", "A": "current", "hPa": "pressure"}
CLASS_BY_NAME = {"humidity": "humidity", "battery": "battery", "window": "window", "motion": "motion"}
CLASS_BY_NAME |= {"smoke_alarm": "smoke", "gas_alarm": "gas", "battery_low": "battery"}
CLASS_BY_STATES = {channel("door").states: "door", channel("leak").states: "moisture"}
BUTTONS = {"acknowledge": "Acknowledge", "pause": "Pause for an hour"}
PAUSE_MINUTES = 60
MAX_STATE_CHARACTERS = 255
MAX_PRESSES = 100
PUBLISH_EVERY_S = 2

Config = dict[str, Any]


def discovery(site: str, node: str, label: str, channels: list[str], has_buttons: bool) -> Config:
    device = f"vedette_{site}_{node}"
    state_topic = f"vedette/{node}/state"
    gateway = [{"topic": gateway_topic(site)}]
    heard = {"availability": [*gateway, {"topic": f"vedette/{node}/availability"}], "availability_mode": "all"}
    components: dict[str, Config] = {}
    for name in channels:
        key = name.replace(".", "-dot-")
        about = channel(name)
        entity = _entity(name, "channels") | heard | {"unique_id": f"{device}_channel_{name}"}
        components[f"{'contact' if about.states else 'channel'}_{key}"] = entity
        if about.states:
            components[f"channel_{key}"] = {"platform": "sensor"}  # the number that 0.2.0 announced for it
        if not (name in UNSCORED or about.holds or about.is_count or name == "pressure"):
            expected = {"name": f"{about.label} expected", "state_class": None}
            components[f"expected_{key}"] = _entity(name, "expected") | heard | expected
    # A silent node is a problem, so these stay available for as long as the gateway is.
    components["problem"] = {
        "platform": "binary_sensor",
        "device_class": "problem",
        "value_template": "{{ 'ON' if value_json.incidents else 'OFF' }}",
        "json_attributes_template": _attributes(node, incidents="value_json.incidents", notices="value_json.notices"),
    }
    components["incident"] = {"platform": "sensor", "name": "Incident", "value_template": "{{ value_json.incident }}"}
    for button, name in BUTTONS.items():
        pressing = {"name": name, "command_topic": f"vedette/{node}/button", "payload_press": button}
        components[button] = {"platform": "button"} | (pressing if has_buttons else {})
    shared = {
        "availability": gateway,
        "json_attributes_topic": state_topic,
        "json_attributes_template": _attributes(node),
    }
    for key, component in components.items():
        if len(component) > 1:  # one with only its platform is removed
            whole = shared | {"unique_id": f"{device}_{key}"} | component
            components[key] = {name: item for name, item in whole.items() if item is not None}
    return {
        "device": {"identifiers": [device], "name": label, "manufacturer": "Vedette"},
        "origin": {"name": "Vedette", "sw_version": version("vedette")},
        "state_topic": state_topic,
        "components": components,
    }


def _entity(name: str, part: str) -> Config:
    about = channel(name)
    value = f"value_json.{part}.get('{name}')"
    device_class = CLASS_BY_NAME.get(name) or CLASS_BY_STATES.get(about.states) or CLASS_BY_UNIT.get(about.unit)
    entity = {"name": about.label, "device_class": device_class}
    if about.states:
        template = f"{{{{ None if {value} is none else 'ON' if {value} else 'OFF' }}}}"
        return entity | {"platform": "binary_sensor", "value_template": template}
    return entity | {
        "platform": "sensor",
        "value_template": f"{{{{ {value} }}}}",
        "unit_of_measurement": about.unit or None,
        "state_class": "total_increasing" if name in ("energy", "counter") else "measurement",
    }


def _attributes(node: str, **expressions: str) -> str:
    pairs = ", ".join(f"'{name}': {expression}" for name, expression in ({OWN_MARK: f"'{node}'"} | expressions).items())
    return f"{{{{ {{{pairs}}} | tojson }}}}"


def gateway_topic(site: str) -> str:
    return f"vedette/{site}.gateway/availability"


class HomeAssistant:
    def __init__(
        self, settings: schema.HomeAssistant, site: str, pipeline: Pipeline, link: MqttLink, clock: Clock
    ) -> None:
        self._prefix = prefix = settings.prefix
        self._has_buttons = settings.buttons
        self._site = site
        self._pipeline = pipeline
        self._link = link
        self._birth_topic = f"{prefix}/status"
        self._announced: dict[str, tuple[str, list[str]]] = {}  # each node's label and channels
        self.presses: deque[tuple[str, str]] = deque(maxlen=MAX_PRESSES)  # the node, and its button
        self.changed: set[str] = set()  # the nodes to publish
        self._publishing = Every(PUBLISH_EVERY_S, clock)
        link.client.will_set(gateway_topic(site), b"offline", retain=True)
        link.farewell = (gateway_topic(site), b"offline")
        link.listen([self._birth_topic], self._hear, ["vedette/+/button"] if settings.buttons else [])
        link.on_connected.append(self.announce_all)

    def announce_all(self) -> None:
        self._link.publish(gateway_topic(self._site), b"online", retain=True)
        self._announced.clear()
        self.changed.update(self._pipeline.known_nodes())

    def publish(self) -> None:
        if not self._link.is_connected or not self._publishing.is_due():
            return
        nodes = self._pipeline.known_nodes()  # one that never came is a problem too
        label_of = self._pipeline.settings.label_of
        self.changed.update(node for node, (label, _) in self._announced.items() if label != label_of(node))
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
        label = self._pipeline.settings.label_of(node)
        if self._announced.get(node) != (label, info.channels):
            self._announced[node] = label, list(info.channels)
            config = discovery(self._site, node, label, info.channels, self._has_buttons)
            self._link.publish(topic, msgspec.json.encode(config), retain=True)
        view = self._pipeline.view(node)
        still_open = view.open_incidents
        units = Units(zone=self._pipeline.settings.zone())
        alarms = [summary(incident, units) for incident in still_open if incident.severity == "alarm"]
        notices = [summary(incident, units) for incident in still_open if incident.severity == "notice"]
        state = {
            "channels": view.values,
            "expected": {name: round(value, 2) for name, value in self._pipeline.expected_values(node).items()},
            "incident": [*alarms, *notices, "Nothing is open"][0][:MAX_STATE_CHARACTERS],
            "incidents": alarms,
            "notices": notices,
        }
        is_silent = info.is_only_imported or any(incident.kind == "silent" for incident in still_open)
        self._link.publish(f"vedette/{node}/state", msgspec.json.encode(state), retain=True)
        self._link.publish(f"vedette/{node}/availability", b"offline" if is_silent else b"online", retain=True)

    def _hear(self, topic: str, payload: bytes, _reply: Reply) -> bool:
        if topic == self._birth_topic:
            self.announce_all()
        elif not (topic.startswith("vedette/") and topic.endswith("/button")):
            return False
        elif (
            self._has_buttons and not self._link.is_retained and (button := payload.decode(errors="replace")) in BUTTONS
        ):
            self.presses.append((topic.split("/")[1], button))
        self._pipeline.gate.batch.n_messages += 1
        return True
