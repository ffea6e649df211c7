"""The devices on the network, and the owner's labels for them."""

from collections.abc import Iterable, Mapping

import msgspec

from vedette_gateway.records.device import Device
from vedette_gateway.store.database import Database, decoded, transaction

_DEVICE = msgspec.json.Decoder(Device)


def all_devices(database: Database) -> list[Device]:
    devices = []
    for label, facts in database.execute("SELECT label, facts FROM devices ORDER BY hardware"):
        if device := decoded(_DEVICE, facts):
            device.label = label
            devices.append(device)
    return devices


def load_habits(database: Database) -> dict[str, bytes]:
    return dict(database.execute("SELECT hardware, CAST(habits AS BLOB) FROM devices WHERE habits NOTNULL"))


def label_of(database: Database, hardware: str) -> str:
    row = database.execute("SELECT label FROM devices WHERE hardware = ?", (hardware,)).fetchone()
    return str(row[0]) if row else ""


def labelled(database: Database) -> list[str]:
    return [hardware for (hardware,) in database.execute("SELECT hardware FROM devices WHERE label != ''")]


def set_label(database: Database, hardware: str, label: str) -> bool:
    """Returns whether there is such a device."""
    return database.execute("UPDATE devices SET label = ? WHERE hardware = ?", (label, hardware)).rowcount > 0


def save_devices(database: Database, devices: Iterable[Device], habits: Mapping[str, bytes]) -> None:
    """The whole list. It writes only what has changed, and keeps labels, labelled devices and habits not given."""
    facts = {device.hardware: msgspec.json.encode(device).decode() for device in devices}
    with transaction(database):
        database.execute(
            "DELETE FROM devices WHERE label = '' AND hardware NOT IN (SELECT value FROM json_each(?))",
            (msgspec.json.encode(list(facts)).decode(),),
        )
        database.executemany(
            "INSERT INTO devices (hardware, facts) VALUES (?1, ?2)"
            " ON CONFLICT DO UPDATE SET facts = ?2 WHERE facts != ?2",
            facts.items(),
        )
        database.executemany("UPDATE devices SET habits = ?2 WHERE hardware = ?1 AND habits IS NOT ?2", habits.items())
