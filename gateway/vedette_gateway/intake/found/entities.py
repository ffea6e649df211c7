"""Home Assistant's entities, as devices."""

from vedette_gateway.intake.assistant.client import Registry, State
from vedette_gateway.intake.found.device import UNNAMED, Device, Sensor
from vedette_gateway.intake.found.meanings import Entity, meaning_of
from vedette_gateway.intake.sources.formats import FORMATS
from vedette_gateway.settings.schema import Rule, Source

OWN_MARK = "vedette_node"  # an attribute of each entity that Vedette announces


def devices(states: dict[str, State], registry: Registry, announced: set[str]) -> list[Device]:
    """Without Vedette's own, and those whose announcements on MQTT are in the list already."""
    found: dict[str, Device] = {}
    for entity_id, state in states.items():
        entry = registry.entities.get(entity_id)
        owner = registry.devices.get(entry.device_id or "") if entry else None
        mqtt_ids = {str(pair[-1]) for pair in owner.identifiers if pair[:1] == ["mqtt"]} if owner else set()
        if OWN_MARK in state.attributes or (owner and owner.manufacturer == "Vedette") or mqtt_ids & announced:
            continue
        device_name = owner and (owner.name_by_user or owner.name)
        name = state.attribute("friendly_name") or entity_id
        entity = Entity(
            is_binary=entity_id.startswith("binary_sensor."),
            name=name.removeprefix(device_name or "").strip(),
            device_class=state.attribute("device_class"),
            unit=state.attribute("unit_of_measurement"),
            state_class=state.attribute("state_class"),
            is_diagnostic=bool(entry and entry.entity_category),
        )
        if meaning := meaning_of(entity):
            key = owner.id if owner else entity_id
            source = Source(format="home_assistant", node=UNNAMED, channels={entity_id: meaning.channel})
            device = found.setdefault(key, Device(key, device_name or name, FORMATS[source.format].title, source, []))
            device.sensors.append(Sensor(entity_id, entity.name, Rule(channel=meaning.channel), meaning.is_minor))
    return list(found.values())
