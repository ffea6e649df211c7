"""Finds what is fitted, once, at the first start after flashing.

Looking at every start would let a sensor that has died drop out unnoticed, or another take over its channel.
"""

import machine
from micropython import const

import launcher
import restarts
from sensors.fitted import DRIVERS, load_driver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Sensor, Settings

_TRIES = const(4)  # a DHT22's first transfer often fails, and its second is stale
_AIR_SENSORS = ("sht4x", "sht3x", "dht22")  # only one of them can give `temperature` and `humidity`


async def survey(settings: "Settings") -> None:
    """Adds to the settings' sensors, and starts again with the heap that the other drivers took."""
    fitted = settings["sensors"]
    for row in DRIVERS:
        name = row[0]
        has_temperature = settings["main_probe"] or any(other in fitted for other in _AIR_SENSORS)
        if name in _AIR_SENSORS and has_temperature:
            continue
        launcher.feed("")
        driver = load_driver(row, dict(settings, period_s=2))  # at which a DHT22 makes one transfer a try
        if driver and await _answers(driver):
            if name not in fitted:
                fitted.append(name)
            if name == "ds18b20" and not has_temperature:
                settings["main_probe"] = min(driver.roms)
    if fitted:  # or else the board was flashed before it was wired, and looks again at its next start
        settings["find_sensors"] = False
        launcher.save("settings.json", settings)
        restarts.note_ending("change")
        machine.reset()


async def _answers(sensor: "Sensor") -> bool:
    for _ in range(_TRIES):
        try:
            await sensor.read()
        except (OSError, ValueError):
            continue
        return True
    return False
