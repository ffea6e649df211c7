"""The demo's five rooms, and what goes wrong in three of them shortly before the present."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vedette_gateway.times import MINUTE_MS
from vedette_models.rooms.simulate import Room, RoomKind, simulate_room

HISTORY_MIN = 5 * 1440 + 840  # enough to finish learning, and it ends in the rooms' afternoon
FUTURE_MIN = 3 * 1440
FAN_C = 4
FAN_MIN = 30


def overheat(room: Room, start: int) -> None:
    """A small rise, which is only unusual, and then a large one."""
    minutes = np.arange(len(room["temperature"]) - start)
    rise = FAN_C + 12 * (1 - np.exp(-np.maximum(minutes - FAN_MIN, 0) / 20))
    room["temperature"][start:] += rise
    room["humidity"][start:] *= np.exp(-0.06 * rise)  # the same moisture in warmer air


def knock(room: Room, start: int) -> None:
    room["vibration"][start] += 900


def kill_sensor(room: Room, start: int) -> None:
    room["temperature"][start:] = room["humidity"][start:] = np.nan


class Fault(NamedTuple):
    story: str
    minutes_ago: int
    stage: Callable[[Room, int], None]


class Scene(NamedTuple):
    node: str
    kind: RoomKind
    seed: int
    fault: Fault | None = None

    def room(self) -> Room:
        room = simulate_room(np.random.default_rng(self.seed), HISTORY_MIN + FUTURE_MIN, self.kind)
        if self.fault:
            self.fault.stage(room, HISTORY_MIN - self.fault.minutes_ago)
        return room

    def script(self, now_ms: int) -> str:
        """The room in the form that a simulated board plays."""
        room = self.room()
        columns = (room[name].tolist() for name in ("temperature", "humidity", "lux", "vibration"))
        return "".join(
            f"{now_ms + minute * MINUTE_MS},{temperature:.1f},{humidity:.1f},{lux:.1f},{edges:.0f}\n"
            for minute, (temperature, humidity, lux, edges) in enumerate(zip(*columns, strict=True), -HISTORY_MIN)
        ).replace("nan", "")


# The seeds give calm rooms, so that the staged faults stand alone. The demo is no measure of false alarms.
SCENES = (
    Scene("server-closet", "closet", 1, Fault("a fan stops, and half an hour later the cooling fails", 58, overheat)),
    Scene("store-room", "store", 1, Fault("something knocks the shelf", 10, knock)),
    Scene("greenhouse", "greenhouse", 0, Fault("the DHT22 dies", 20, kill_sensor)),
    Scene("office", "office", 1),
    Scene("freezer", "freezer", 1),
)
