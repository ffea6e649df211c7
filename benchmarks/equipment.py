"""The starter on equipment that really failed, and on fridges' plugs with faults added, as JSON.

python -m benchmarks.equipment DIR

DIR holds equipment/; docs/detection.md says where it is from.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.starter import PLUGS
from harness.rooms import starter
from harness.sites import BLOCK_MS, BLOCKS_PER_WEEK, gateway_detector
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import read_log
from vedette_gateway.times import DAY_MS, HOUR_MS

TUNING_SITE = "supermarket-bangu"
BEFORE_MS = 6 * HOUR_MS  # an incident so long before an event is that event's
AFTER_MS = 2 * HOUR_MS
PLUG_FAULT_MS = 12 * HOUR_MS
# Each gives the least severity that it needs, and the watts that stand in for a plug's last hours.
PLUG_FAULTS = {
    "stops": ("alarm", lambda earlier: np.sort(earlier)[[len(earlier) // 20]]),
    "never rests": ("notice", lambda earlier: earlier[earlier > earlier.mean()]),
    "short-cycles": ("notice", lambda earlier: earlier[::5]),
}
detect = gateway_detector(starter())


def is_caught(incidents, needs, start_ms, end_ms):
    for incident in incidents:
        told_ms = incident.alarm_since if needs == "alarm" else incident.opened
        if told_ms and start_ms - BEFORE_MS <= told_ms <= end_ms and (incident.closed or end_ms) >= start_ms:
            return True
    return False


def judge_node(table, incidents, events):
    needed = events[events["needs"] != "either"]
    spans_ms = list(zip(events["start"] - BEFORE_MS, events["end"] + AFTER_MS, strict=True))
    false = [
        incident
        for incident in incidents
        if not any(start_ms <= (incident.alarm_since or incident.opened) <= end_ms for start_ms, end_ms in spans_ms)
    ]
    settled_ms = table["time"].min() + 7 * DAY_MS
    later = [incident for incident in false if (incident.alarm_since or incident.opened) >= settled_ms]
    n_later_alarms = sum(incident.severity == "alarm" for incident in later)
    return {
        "nodes": 1,
        "events": len(needed),
        "events_caught": sum(is_caught(incidents, one.needs, one.start, one.end) for one in needed.itertuples()),
        "first_week_alarms": sum(incident.severity == "alarm" for incident in false) - n_later_alarms,
        "weeks": (table["time"][table["time"] >= settled_ms] // BLOCK_MS).nunique() / BLOCKS_PER_WEEK,
        "alarms": n_later_alarms,
        "incidents": len(later),
    }


def judge_plug(table):
    start_ms = table["time"].max() - PLUG_FAULT_MS
    is_faulty = table["time"] > start_ms
    n_caught = 0
    for needs, make_watts in PLUG_FAULTS.values():
        faulty = table.copy()
        faulty.loc[is_faulty, "power"] = np.resize(make_watts(table["power"][~is_faulty].to_numpy()), is_faulty.sum())
        raised = [one for one in detect(faulty) if one.opened > start_ms]
        n_caught += is_caught(raised, needs, start_ms, start_ms + PLUG_FAULT_MS)
    return {"plug_faults": len(PLUG_FAULTS), "plug_faults_caught": n_caught}


def judge_site(path):
    site = path.name.partition(".")[0]
    table = read_log(path, LogOptions()).table
    events = pd.read_csv(path.with_name(f"{site}.events.csv"))
    for end in ("start", "end"):
        events[end] = pd.to_datetime(events[end], utc=True).dt.as_unit("ms").astype("int64")
    incidents = [incident for incident in detect(table) if incident.kind != "silent"]
    for node, own in table.groupby("node"):
        row = judge_node(own, [one for one in incidents if one.node == node], events[events["node"] == node])
        row["part"] = "tuning" if site == TUNING_SITE or node in PLUGS else "test"
        yield row | (judge_plug(own) if site == "fridge-plugs" else {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    paths = sorted(parser.parse_args().folder.glob("equipment/*.csv.gz"))
    totals = pd.DataFrame(row for path in paths for row in judge_site(path)).groupby("part").sum().round(1)
    print(json.dumps({"model": starter().id} | totals.to_dict("index"), indent=1))
