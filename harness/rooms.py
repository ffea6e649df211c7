"""Simulated rooms as readings, and detection over them."""

from functools import cache

import numpy as np

from harness.gateway import START_MS
from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.replay import replay_readings
from vedette_gateway.settings.schema import Settings
from vedette_gateway.updates.backtest import as_readings
from vedette_models.bundles.file import load_bundle, starter_path
from vedette_models.rooms.recording import Recording
from vedette_models.rooms.simulate import simulate_room
from vedette_models.sensor_model import SensorModel

DAY = 1440
FIRST_MINUTE = START_MS // 60_000


@cache
def starter():
    return SensorModel(load_bundle(starter_path("sensors")))


def room(kind, seed, days, channels=("temperature", "humidity", "lux")):
    simulated = simulate_room(np.random.default_rng(seed), round(days * DAY), kind)
    return {name: simulated[name] for name in channels}


def plain_room(days, seed=0):
    """A daily wave and a little noise."""
    rng, wave = np.random.default_rng(seed), np.sin(np.arange(round(days * DAY)) / DAY * 2 * np.pi)
    return {
        "temperature": (21 + 1.5 * wave + rng.normal(0, 0.05, len(wave))).round(1),
        "humidity": (45 - 3 * wave + rng.normal(0, 0.2, len(wave))).round(1),
    }


def readings(**rooms):
    recordings = {node: Recording(FIRST_MINUTE, one) for node, one in rooms.items()}
    return sorted((one for batch in as_readings(recordings) for one in batch), key=lambda one: one.time)


def detect(found, settings=None):
    return replay_readings(Detector(starter(), settings or Settings()), [found])


def alarms(found):
    return [one for one in found if one.severity == "alarm"]


def minute(time_ms):
    return time_ms // 60_000 - FIRST_MINUTE


def overheat(one, start, rise=8, minutes=60):
    change = rise * np.minimum(np.arange(minutes) / 15, 1)
    one["temperature"][start : start + minutes] += change.round(1)
    one["humidity"][start : start + minutes] *= np.exp(-0.06 * change)
    return one


def messages(found, boot=1):
    """Arrays of 50, as nodes that are catching up send them."""
    for node in dict.fromkeys(one.node for one in found):
        own = [
            {"boot": boot, "seq": minute(one.time), "ts": one.time, **one.values} for one in found if one.node == node
        ]
        yield from ((node, own[start : start + 50]) for start in range(0, len(own), 50))


def write_log(path, found):
    from vedette_gateway.times import iso

    names = list(dict.fromkeys(name for one in found for name in one.values))
    rows = [
        [iso(one.time), one.node, *(str(round(one.values[name], 2)) if name in one.values else "" for name in names)]
        for one in found
    ]
    path.write_text("".join(",".join(row) + "\n" for row in [["time", "node", *names], *rows]))
    return path
