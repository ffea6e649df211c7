"""The devices on the network."""

from collections.abc import Sequence

import msgspec
from starlette.exceptions import HTTPException

from vedette_gateway.records.device import Device
from vedette_gateway.store import devices
from vedette_gateway.times import DAY_MS, iso
from vedette_gateway.traffic.devices.inventory import LEARNING_DAYS
from vedette_gateway.traffic.devices.makers import maker_of
from vedette_gateway.web.backend import Backend
from vedette_gateway.wording.order import label_order

NEW_MS = 7 * DAY_MS


class ShownDevice(msgspec.Struct, kw_only=True):
    hardware: str
    label: str | None
    name: str | None
    maker: str | None
    random: bool
    addresses: Sequence[str]
    services: Sequence[str]
    first_seen: str
    last_seen: str
    new: bool

    @property
    def title(self) -> str:
        return self.label or self.name or self.maker or self.hardware


def all_devices(backend: Backend) -> list[ShownDevice]:
    """The new ones first, and then by name."""
    with backend.database() as database:
        known = devices.all_devices(database)
    learned_ms = min((device.first_seen for device in known), default=0) + LEARNING_DAYS * DAY_MS
    new_since_ms = max(learned_ms, backend.now_ms() - NEW_MS)
    listed = [_shown(device, new_since_ms) for device in known]
    return sorted(listed, key=lambda device: (not device.new, not device.label, label_order(device.title)))


def one_device(backend: Backend, hardware: str) -> ShownDevice:
    device = next((device for device in all_devices(backend) if device.hardware == hardware.lower()), None)
    if device is None:
        raise HTTPException(404, "There is no such device")
    return device


def _shown(device: Device, new_since_ms: int) -> ShownDevice:
    return ShownDevice(
        hardware=device.hardware,
        label=device.label or None,
        name=device.name or None,
        maker=maker_of(device.hardware),
        random=device.is_random,
        addresses=device.addresses,
        services=device.services,
        first_seen=iso(device.first_seen),
        last_seen=iso(device.last_seen),
        new=device.first_seen >= new_since_ms and not device.label,
    )
