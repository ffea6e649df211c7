"""What Vedette knows about each channel. Any other numeric channel gets neutral defaults."""

import re
from functools import lru_cache
from typing import NamedTuple

MAX_MAGNITUDE = 1e15
MAX_CHANNELS = 64  # of one node
FINE_UNITS = ("W", "kWh", "V", "A", "hPa")  # small values of these need more than one decimal


class Channel(NamedTuple):
    label: str
    unit: str
    group: str  # channels that one fault moves together share an incident
    low: float = -MAX_MAGNITUDE  # outside low..high a value is impossible
    high: float = MAX_MAGNITUDE
    is_count: bool = False  # counted since the previous reading
    overshoot: float = 0  # how far past `high` a sound sensor reads when it is saturated
    undershoot: float = 0  # and past `low`; under 1, since drivers return -1 for an error
    states: tuple[str, ...] = ()  # what 0 and 1 mean, for a contact
    holds: bool = False  # it may be sent only when it changes, which can take months
    error_codes: tuple[float, ...] = ()  # that drivers return, within low..high

    def is_possible(self, value: float) -> bool:
        return self.low <= value <= self.high and value not in self.error_codes

    def saturate(self, value: float) -> float:
        """104 % humidity is condensation, and means 100 %. Other values stay as they are."""
        if self.high < value <= self.high + self.overshoot:
            return float(self.high)
        if self.low - self.undershoot <= value < self.low:
            return float(self.low)
        return value

    def show(self, value: float, unit: bool = True) -> str:
        if self.states and value in (0, 1):
            return self.states[int(value)]
        if abs(value) >= 10 or (self.unit and self.unit not in FINE_UNITS):
            digits = 1 if abs(value) < 100 and not self.is_count else 0
            text = f"{value:z,.{digits}f}"  # z: never -0.0
        else:
            text = f"{value:.3g}"
        return f"{text} {self.unit}".rstrip() if unit else text


def _network_count(label: str, unit: str) -> Channel:
    return Channel(label, unit, "network", 0, is_count=True)


def _contact(label: str, group: str, at_rest: str, active: str) -> Channel:
    return Channel(label, "", group, states=(at_rest, active), holds=True)


KNOWN = {
    # From liquid nitrogen to a boiler.
    "temperature": Channel("Temperature", "°C", "climate", -199, 100, error_codes=(-99, -99.9, -100, -127, -128)),
    "humidity": Channel("Humidity", "%", "climate", 0, 100, overshoot=10, undershoot=0.9),
    "lux": Channel("Light", "lx", "light", 0, 200_000, undershoot=0.9),
    "vibration": Channel("Vibration", "edges", "vibration", 0, is_count=True),
    "frames": _network_count("Wi-Fi traffic", "frames"),
    "bytes": _network_count("Wi-Fi volume", "bytes"),
    "deauth": _network_count("Deauthentications", "frames"),
    "probes": _network_count("Probe requests", "frames"),
    "retries": _network_count("Retries", "frames"),
    "tcp": _network_count("TCP traffic", "packets"),
    "udp": _network_count("UDP traffic", "packets"),
    "stations": Channel("Stations", "", "network", 0),
    "co2": Channel("CO₂", "ppm", "co2", 0, 1e6),
}

# Not in KNOWN, whose names are looked for in logs and in other systems' messages.
CONTACTS = {
    "door": _contact("Door", "door", "shut", "open"),
    "window": _contact("Window", "window", "shut", "open"),
    "leak": _contact("Leak sensor", "leak", "dry", "wet"),
    "motion": _contact("Motion sensor", "motion", "clear", "triggered"),
    "smoke_alarm": _contact("Smoke alarm", "smoke_alarm", "clear", "sounding"),
    "gas_alarm": _contact("Gas alarm", "gas_alarm", "clear", "sounding"),
    "switch": _contact("Switch", "switch", "off", "on"),
    "battery_low": _contact("Battery", "battery_low", "fine", "low"),
}
METERS = {
    "power": Channel("Power", "W", "power"),
    "energy": Channel("Energy", "kWh", "energy", holds=True),
    "voltage": Channel("Voltage", "V", "voltage"),
    "current": Channel("Current", "A", "current"),
    "pressure": Channel("Pressure", "hPa", "pressure"),
    "battery": Channel("Battery", "%", "battery", holds=True),
    "counter": Channel("Counter", "", "counter", holds=True),
}


@lru_cache(maxsize=4096)
def channel(name: str) -> Channel:
    if re.fullmatch(r"probe_[0-9a-f]{12}", name):  # a DS18B20, by its serial number
        return Channel(f"Probe {name.removeprefix('probe_')}", "°C", name, -55, 125)
    if contact := re.fullmatch(r"(?:\w+_)?(door|leak)(?:_?\d+)?", name):  # `back_door`, `leak2`
        return CONTACTS.get(name) or _contact(name, name, *CONTACTS[contact[1]].states)
    return KNOWN.get(name) or CONTACTS.get(name) or METERS.get(name) or Channel(name, "", name)
