"""A site's history, from InfluxDB, a gateway's store or logs, without the incidents that were real."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import pandas as pd

from vedette_cloud.retraining import influxql
from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.replay import replay_readings
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import read_logs
from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import Incident, node_source
from vedette_gateway.settings.schema import Influx, Settings
from vedette_gateway.state import State
from vedette_gateway.store.database import opened
from vedette_gateway.store.history import stored_history, without_faults
from vedette_gateway.store.traffic import ordinary_rows
from vedette_gateway.times import DAY_MS, Clock
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.rooms.recording import Recording
from vedette_models.sensor_model import SensorModel
from vedette_models.traffic import cic, hosts

MAX_NODES = 40  # more add time and teach little
NS_PER_MS = 10**6
LOOK_BACK_NS = 3650 * DAY_MS * NS_PER_MS  # for a site's newest reading
LONGEST_INCIDENT_NS = 365 * DAY_MS * NS_PER_MS  # an incident's point is at its opening


@dataclass
class History:
    rooms: dict[str, Recording] = field(default_factory=dict)
    traffic_rows: Floats | None = None
    notes: list[str] = field(default_factory=list)
    frame_rows: Floats | None = None  # the site's traffic in a benchmark's columns


def from_store(state: State, days: float) -> History:
    with opened(state.existing().database) as database:
        rooms = stored_history(database, days, MAX_NODES)
        return History(rooms, ordinary_rows(database, hosts.NAME), frame_rows=ordinary_rows(database, cic.NAME))


def from_logs(paths: Sequence[Path], options: LogOptions, days: float, current: Bundle) -> History:
    """Logs come with no incidents, so the alarms that the current model finds in them are left out."""
    log = read_logs(paths, options)
    incidents = replay_readings(Detector(SensorModel(current), Settings()), log.batches())
    rooms = {}
    for node, rows in list(log.table.groupby("node"))[:MAX_NODES]:
        end_ms = rows["time"].quantile(0.999)  # a stray date is not the end
        recent = rows[rows["time"] > end_ms - days * DAY_MS]
        faults = [incident for incident in incidents if incident.node == node]
        recording = without_faults(recent["time"].to_numpy(), log.possible_values(recent), log.channels, faults)
        if recording:
            rooms[str(node)] = recording
    n_alarms = sum(incident.severity == "alarm" for incident in incidents)
    return History(rooms, notes=[*log.notes, f"{n_alarms} alarms were found in the logs, and left out"])


def from_influx(settings: Influx, site: str, days: float, clock: Clock | None = None) -> History:
    """The last `days` of each node that has reported within that time of the site's newest reading."""
    reader = influxql.WindowedReader(settings)
    span_ns = int(days * DAY_MS) * NS_PER_MS
    tomorrow_ns = ((clock or Clock()).wall_ms() + DAY_MS) * NS_PER_MS  # the gateway's clock may be ahead of this one
    newest_ns = _newest_by_node(reader, site, span_ns, tomorrow_ns)
    if not newest_ns:
        return History()
    first_incident_ns = min(newest_ns.values()) - span_ns - LONGEST_INCIDENT_NS
    faults = _faults_from_influx(reader, site, first_incident_ns, tomorrow_ns)
    rooms = {}
    for node in sorted(newest_ns)[:MAX_NODES]:
        statement = 'SELECT *::field FROM "readings" WHERE "site" = $site AND "node" = $node AND {range}'
        pages = reader.pages(statement, {"site": site, "node": node}, newest_ns[node] - span_ns, newest_ns[node])
        table = pd.concat(page.drop(columns=["estimated", "score"], errors="ignore") for page in pages)
        times_ms = table.pop("time").to_numpy() // NS_PER_MS
        values = table.apply(pd.to_numeric, errors="coerce").to_numpy(float, copy=True)
        recording = without_faults(times_ms, values, list(table.columns), faults[node])
        if recording:
            rooms[node] = recording
    return History(rooms)


def _newest_by_node(reader: influxql.WindowedReader, site: str, span_ns: int, until_ns: int) -> dict[str, int]:
    statement = 'SELECT last("estimated") FROM "readings" WHERE "site" = $site AND {range} GROUP BY "node"'
    latest = next(reader.backwards(statement, {"site": site}, until_ns - LOOK_BACK_NS, until_ns), None)
    if latest is None:
        return {}
    site_newest_ns = max(map(_time_of, latest))
    newest_ns: dict[str, int] = {}
    for answer in reader.backwards(statement, {"site": site}, site_newest_ns - span_ns, site_newest_ns):
        for series in answer:
            newest_ns.setdefault(series["tags"]["node"], _time_of(series))
    return newest_ns


def _time_of(series: influxql.Series) -> int:
    [(time_ns, _)] = series["values"]
    return int(time_ns)


def _faults_from_influx(
    reader: influxql.WindowedReader, site: str, after_ns: int, until_ns: int
) -> defaultdict[str, list[Incident]]:
    """Each node's incidents, except those that the owner marked as normal."""
    faults = defaultdict(list)
    statement = 'SELECT * FROM "incidents" WHERE "site" = $site AND {range}'
    for page in reader.pages(statement, {"site": site}, after_ns, until_ns):
        for row in page[~page["normal"].astype(bool)].to_dict("records"):
            opened_ms = row["time"] // NS_PER_MS
            closed_ms = int(row["closed"]) or None
            channels = tuple(str(row["channels"]).split(","))
            source = node_source(row["node"])
            evidence = Verbatim(text=row.get("summary") or "")
            severity: Literal["alarm", "notice"] = "notice" if row.get("severity") == "notice" else "alarm"
            fault = Incident(source, row["kind"], opened_ms, evidence, channels, severity=severity, closed=closed_ms)
            faults[source.name].append(fault)
    return faults


def save_history(history: History, file: BinaryIO) -> None:
    """As an npz archive, in which each channel is an array named `NODE FIRST_MINUTE CHANNEL`."""
    arrays = {}
    for node, recording in history.rooms.items():
        for channel, values in recording.room.items():
            arrays[f"{node} {recording.first_minute} {channel}"] = values
    extras = {"notes": np.array(history.notes, str)}
    if history.traffic_rows is not None:
        extras["traffic"] = history.traffic_rows
    np.savez(file, allow_pickle=False, **arrays, **extras)


def load_history(path: Path) -> History:
    with np.load(path) as saved:
        history = History(traffic_rows=saved.get("traffic"), notes=saved["notes"].tolist())
        for key in saved:
            if " " in key:
                node, first_minute, channel = key.split(" ")
                recording = history.rooms.setdefault(node, Recording(int(first_minute), {}))
                recording.room[channel] = saved[key]
    return history
