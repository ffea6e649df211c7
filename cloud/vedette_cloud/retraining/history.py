"""A site's history, from a gateway's store or from logs, without its pauses and the incidents that were real."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.replay import replay_readings
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import read_logs
from vedette_gateway.settings.schema import Settings
from vedette_gateway.state import State
from vedette_gateway.store.database import opened
from vedette_gateway.store.history import NodeRows, recordings, stored_rows, without_faults
from vedette_gateway.store.traffic import ordinary_rows
from vedette_gateway.times import DAY_MS
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.rooms.recording import Recording
from vedette_models.sensor_model import SensorModel
from vedette_models.tables.model import MachineModel, Rows, latest_rows, model_for
from vedette_models.tables.names import match_channels
from vedette_models.traffic import cic, hosts

MAX_NODES = 40  # more add time and teach little


@dataclass
class History:
    rooms: dict[str, Recording] = field(default_factory=dict)
    traffic_rows: Floats | None = None
    notes: list[str] = field(default_factory=list)
    frame_rows: Floats | None = None  # the site's traffic in a benchmark's columns
    machines: dict[str, Rows] = field(default_factory=dict)  # in the columns of their model


class Wanted(NamedTuple):
    """Which nodes are read: any for the room model, and for a machine's model those that a gateway gives to it."""

    machine: MachineModel | None = None
    others: Sequence[MachineModel] = ()  # all the machines' models in use, oldest first

    def takes(self, node: str, channels: list[str]) -> bool:
        return not self.machine or model_for(self.others or [self.machine], node, channels) is self.machine

    def history(self, nodes: Iterable[tuple[str, NodeRows]]) -> History:
        nodes = islice(nodes, MAX_NODES)
        if not self.machine:
            return History(recordings(nodes))
        channels = self.machine.features.channels
        return History(machines={node: _in_columns(rows, channels) for node, rows in nodes})


ROOMS = Wanted()


def from_store(state: State, days: float, wanted: Wanted = ROOMS) -> History:
    with opened(state.existing().database) as database:
        return wanted.history(stored_rows(database, days, wanted.takes))


def traffic_from_store(state: State) -> History:
    with opened(state.existing().database) as database:
        return History(traffic_rows=ordinary_rows(database, hosts.NAME), frame_rows=ordinary_rows(database, cic.NAME))


def from_logs(
    paths: Sequence[Path], options: LogOptions, days: float, current: Bundle, wanted: Wanted = ROOMS
) -> History:
    """Logs come with no incidents, so the alarms that the current model finds in them are left out."""
    log = read_logs(paths, options)
    incidents = replay_readings(Detector(SensorModel(current), Settings()), log.batches())

    def nodes() -> Iterator[tuple[str, NodeRows]]:
        for node, table in log.table.groupby("node"):
            end_ms = table["time"].quantile(0.999)  # a stray date is not the end
            recent = table[table["time"] > end_ms - days * DAY_MS]
            if wanted.takes(str(node), [name for name in log.channels if recent[name].notna().any()]):
                rows = NodeRows(recent["time"].to_numpy(), log.possible_values(recent), log.channels)
                yield str(node), without_faults(rows, [incident for incident in incidents if incident.node == node])

    n_alarms = sum(incident.severity == "alarm" for incident in incidents)
    notes = [*log.notes, f"{n_alarms} alarms were found in the logs, and left out"]
    return replace(wanted.history(nodes()), notes=notes)


def _in_columns(rows: NodeRows, channels: Sequence[str]) -> Rows:
    table = pd.DataFrame(rows.values, rows.times_ms, rows.channels).sort_index(kind="stable")
    table = table.reindex(columns=match_channels(channels, rows.channels))
    return latest_rows(Rows(table.to_numpy(float), table.index.to_numpy()))


def save_history(history: History, file: BinaryIO) -> None:
    """As an npz archive. A room's channel is named `NODE FIRST_MINUTE CHANNEL`, and a machine's parts `NODE PART`."""
    arrays: dict[str, Any] = {"notes": np.array(history.notes, str)}
    for node, recording in history.rooms.items():
        arrays |= {f"{node} {recording.first_minute} {name}": values for name, values in recording.room.items()}
    for node, rows in history.machines.items():
        arrays |= {f"{node} values": rows.values, f"{node} times": rows.times_ms}
    if history.traffic_rows is not None:
        arrays["traffic"] = history.traffic_rows
    np.savez(file, allow_pickle=False, **arrays)


def load_history(path: Path) -> History:
    with np.load(path) as saved:
        history = History(traffic_rows=saved.get("traffic"), notes=saved["notes"].tolist())
        for key in saved:
            match key.split(" "):
                case [node, "values"]:
                    history.machines[node] = Rows(saved[key], saved[f"{node} times"])
                case [node, first_minute, channel]:
                    history.rooms.setdefault(node, Recording(int(first_minute), {})).room[channel] = saved[key]
    return history
