"""The devices on the network."""

from starlette.exceptions import HTTPException

from vedette_gateway.records.device import Device
from vedette_gateway.store import devices
from vedette_gateway.times import DAY_MS, iso
from vedette_gateway.traffic.devices.inventory import LEARNING_DAYS
from vedette_gateway.traffic.devices.makers import maker_of
from vedette_gateway.web.backend import Backend, Json
from vedette_gateway.wording.order import label_order

NEW_MS = 7 * DAY_MS


def all_devices(backend: Backend) -> list[Json]:
    """The new ones first, and then by name."""
    with backend.database() as database:
        known = devices.all_devices(database)
    learned_ms = min((device.first_seen for device in known), default=0) + LEARNING_DAYS * DAY_MS
    new_since_ms = max(learned_ms, backend.now_ms() - NEW_MS)
    listed = [_as_json(device, new_since_ms) for device in known]
    return sorted(listed, key=lambda device: (not device["new"], not device["label"], label_order(title(device))))


def one_device(backend: Backend, hardware: str) -> Json:
    device = next((device for device in all_devices(backend) if device["hardware"] == hardware.lower()), None)
    if device is None:
        raise HTTPException(404, "There is no such device")
    return device


def title(device: Json) -> str:
    return str(device["label"] or device["name"] or device["maker"] or device["hardware"])


def _as_json(device: Device, new_since_ms: int) -> Json:
    return {
        "hardware": device.hardware,
        "label": device.label or None,
        "name": device.name or None,
        "maker": maker_of(device.hardware),
        "random": device.is_random,
        "addresses": device.addresses,
        "services": device.services,
        "first_seen": iso(device.first_seen),
        "last_seen": iso(device.last_seen),
        "new": device.first_seen >= new_since_ms and not device.label,
    }
