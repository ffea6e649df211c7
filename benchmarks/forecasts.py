"""How early and how well a limit is forecast, beside a straight line through the last hour, as JSON.

python -m benchmarks.forecasts DIR

DIR holds sites/ and equipment/; docs/detection.md says where they are from, and how the limits are set.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec.structs import replace

from benchmarks.equipment import TUNING_SITE
from harness.room_faults import LARGE_FAULTS, Schedule, add_faults
from harness.rooms import starter
from harness.sites import BLOCK_MS, BLOCKS_PER_WEEK, TEST_SITES, TUNING_SITES, read_site
from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.replay import replay_readings
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import Log, read_log
from vedette_gateway.settings.schema import Limit, Settings
from vedette_gateway.times import DAY_MS, HOUR_MS

USUAL_QUANTILES = (0.005, 0.995)
MARGIN_C = 3
LEARNING_MS = 7 * DAY_MS
SLOW_FAULTS = Schedule({name: LARGE_FAULTS.kinds[name] for name in ("plant failure", "creep")}, 7, [9 * 24, 12 * 24])
SEEDS = (1, 2)
LINE_NEAR_MS = 2 * HOUR_MS  # the line raises an alarm from the same lead as Vedette
LINE_FAR_MS = 12 * HOUR_MS


def limits_of(usual):
    by_node = usual.groupby("node")["temperature"].quantile(USUAL_QUANTILES).unstack().dropna()
    return {node: (low - MARGIN_C, high + MARGIN_C) for node, (low, high) in by_node.iterrows()}


def anomalies(table, limits):
    entries = [Limit(node=node, channel="temperature", below=low, above=high) for node, (low, high) in limits.items()]
    found = replay_readings(Detector(starter(), replace(Settings(), limits=entries)), Log(table).batches())
    return [incident for incident in found if incident.kind == "anomaly"]


def line_forecasts(own, low, high):
    """At each reading inside the limits: in how long the last hour's line reaches one, or NaN."""
    hours = pd.Series((own["time"] - own["time"].min()).to_numpy() / HOUR_MS, pd.to_datetime(own["time"], unit="ms"))
    values = pd.Series(own["temperature"].to_numpy(), hours.index)
    slopes = values.rolling("61min", min_periods=2).cov(hours) / hours.rolling("61min", min_periods=2).var()
    leads_ms = (np.where(slopes > 0, high, low) - values) / slopes * HOUR_MS
    return leads_ms.where(values.between(low, high) & leads_ms.between(0, LINE_FAR_MS)).to_numpy()


def judge_failure(kind, own, limits, span, incidents):
    """A row for each method, if the failure passes a limit. The first forecast in it counts."""
    during = own[own["time"].between(*span)].dropna(subset="temperature")
    beyond = during[~during["temperature"].between(*limits)]
    if beyond.empty:
        return []
    passed_ms = beyond["time"].min()
    made = [one.first_forecast for one in incidents if one.first_forecast]
    ours = min((one for one in made if span[0] <= one.made < passed_ms), key=lambda one: one.made, default=None)
    before = own[own["time"].between(span[0] - HOUR_MS, passed_ms - 1)].dropna(subset="temperature")
    line = before.assign(lead=line_forecasts(before, *limits) if len(before) else []).dropna(subset="lead")
    line = line[line["time"] >= span[0]]
    firsts = {
        "vedette": ours and (ours.made, ours.limit_at),
        "line": len(line) and (line["time"].iloc[0], line["time"].iloc[0] + line["lead"].iloc[0]),
    }
    rows = []
    for method, first in firsts.items():
        lead_ms = passed_ms - first[0] if first else np.nan
        error = abs(first[1] - passed_ms) / lead_ms if first else np.nan
        in_span = float(ours.earliest <= passed_ms <= ours.latest) if first and method == "vedette" else np.nan
        rows.append({"method": method, "kind": kind, "ahead": lead_ms >= HOUR_MS, "error": error, "in_span": in_span})
    return rows


def count_untouched(table, limits):
    settled_ms = table.groupby("node")["time"].min() + LEARNING_MS

    def n_alarms(incidents):
        return sum((one.alarm_since or 0) >= settled_ms[one.node] for one in incidents)

    with_limits = anomalies(table, limits)
    counts = {"weeks": 0, "vedette": n_alarms(with_limits) - n_alarms(anomalies(table, {})), "line": 0}
    counts["forecasts"] = sum(bool(one.first_forecast) and one.opened >= settled_ms[one.node] for one in with_limits)
    for node, own in table.dropna(subset="temperature").groupby("node"):
        own = own[own["time"] >= settled_ms[node]].sort_values("time")
        near_ms = own["time"][line_forecasts(own, *limits[node]) <= LINE_NEAR_MS].to_numpy()
        counts["line"] += int((np.diff(near_ms, prepend=0) > LINE_FAR_MS).sum())
        counts["weeks"] += (own["time"] // BLOCK_MS).nunique() / BLOCKS_PER_WEEK
    return counts


def summarise(rows):
    def figures(own):
        means = own[["ahead", "in_span"]].astype(float).mean()
        return {"failures": len(own), **means.dropna().round(2), "median_error": round(own["error"].median(), 2)}

    table = pd.DataFrame(rows, columns=["method", "kind", "ahead", "error", "in_span"])
    return {
        method: {"all": figures(own)} | {kind: figures(part) for kind, part in own.groupby("kind")}
        for method, own in table.groupby("method")
    }


def judge_sites(folder, sites):
    rows, counts = [], []
    for site in sites:
        table = read_site(folder, site)
        limits = limits_of(table)
        counts.append(count_untouched(table, limits))
        for seed in SEEDS:
            faulty, faults = add_faults(table, SLOW_FAULTS, seed)
            found = anomalies(faulty, limits)
            for fault in faults:
                own = faulty[faulty["node"] == fault.node].sort_values("time")
                incidents = [one for one in found if one.node == fault.node]
                rows += judge_failure(fault.name, own, limits[fault.node], (fault.start_ms, fault.end_ms), incidents)
    total = pd.DataFrame(counts).sum()
    rates = (total.drop("weeks") / total["weeks"]).round(3)
    return summarise(rows) | {"node_weeks": round(total["weeks"]), "added_a_node_week": rates.to_dict()}


def judge_equipment(folder):
    """The usual values are those outside the labelled events."""
    rows = []
    for path in sorted(folder.glob("equipment/*.events.csv")):
        events = pd.read_csv(path)
        table = read_log(path.with_name(path.name.replace(".events.csv", ".csv.gz")), LogOptions()).table
        if "temperature" not in table:
            continue
        for edge in ("start", "end"):
            events[edge] = pd.to_datetime(events[edge], utc=True).dt.as_unit("ms").astype(int)
        is_usual = pd.Series(True, table.index)
        for event in events.itertuples():
            is_usual &= ~((table["node"] == event.node) & table["time"].between(event.start, event.end))
        limits = limits_of(table[is_usual])
        found = anomalies(table, limits)
        kind = "tuning" if path.name.startswith(TUNING_SITE) else "others"
        for event in events[events["needs"] == "alarm"].itertuples():
            incidents = [one for one in found if one.node == event.node]
            own = table[table["node"] == event.node].sort_values("time")
            rows += judge_failure(kind, own, limits[event.node], (event.start, event.end), incidents)
    return summarise(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--tuning", action="store_true", help="only the sites that may be tuned on")
    options = parser.parse_args()
    results = {"model": starter().id, "tuning_sites": judge_sites(options.folder, TUNING_SITES)}
    if not options.tuning:
        results |= {"test_sites": judge_sites(options.folder, TEST_SITES), "equipment": judge_equipment(options.folder)}
    print(json.dumps(results, indent=1))
