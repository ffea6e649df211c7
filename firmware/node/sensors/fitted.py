"""The sensors that this board's settings and firmware provide. Only their drivers are loaded."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from shapes import Sensor, Settings

# Each sensor's name, module, class and pin. Slow ones come first, so that the counters end their interval at the
# reading's own time.
DRIVERS = (
    ("sht4x", "sht", "Sht4x", "sda"),  # before the SHT3x, whose command would switch on its heater
    ("sht3x", "sht", "Sht3x", "sda"),
    ("dht22", "dht22", "Dht22", "dht22"),
    ("ds18b20", "ds18b20", "Ds18b20", "ds18b20"),
    ("bh1750", "bh1750", "Bh1750", "sda"),
    ("door", "contact", "Door", "door"),
    ("leak", "contact", "Leak", "leak"),
    ("sw420", "sw420", "Sw420", "sw420"),
)


def load_driver(row: tuple[str, str, str, str], settings: "Any") -> "Any":
    """None if the settings give it no pin."""
    _, module, kind, pin_name = row
    pin = settings["pins"].get(pin_name)
    if pin is None:
        return None
    return getattr(__import__("sensors." + module, None, None, (kind,)), kind)(pin, settings)


def fitted_sensors(settings: "Settings") -> "list[Sensor]":
    drivers = [load_driver(row, settings) for row in DRIVERS if row[0] in settings["sensors"]]
    sensors: list[Sensor] = [driver for driver in drivers if driver]
    try:
        __import__("vedette_sniffer")
    except ImportError:  # stock MicroPython
        return sensors
    from sensors.sniffer import Sniffer

    channel = 0 if settings["wifi"] else settings["sniff_channel"]  # 0 follows the access point
    sensors.append(Sniffer(channel, settings["gateway"]["port"]))
    return sensors
