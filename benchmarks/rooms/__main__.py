"""The room model on real logs, as JSON.

python -m benchmarks.rooms DIR [PART...] [--model BUNDLE]

DIR holds sites/, and sensors/ with IntelLab/, Occupancy/ and LWSNDR/; docs/detection.md says where they are from.
"""

import argparse
import json
from functools import cache
from pathlib import Path

from benchmarks.rooms.figures import summarise
from benchmarks.rooms.real import BATTERIES_FAIL_MS, healthy_rooms, intel_motes
from benchmarks.rooms.rivals import learned_limits, without_network
from harness.room_faults import SMALL_FAULTS
from harness.sites import TEST_SITES, TUNING_SITES, gateway_detector, judge, read_site
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import read_log
from vedette_gateway.times import HOUR_MS, MINUTE_MS
from vedette_models.bundles.file import load_bundle, starter_path
from vedette_models.sensor_model import SensorModel
from vedette_models.series.steps import SLOT_MS

SEEDS = (1, 2, 3)


@cache
def site_table(site):
    return read_site(options.folder, site)


def on_sites(detect):
    results = {site: judge(detect, site_table(site), SEEDS) for site in (*TEST_SITES, *TUNING_SITES)}
    sets = {"test": TEST_SITES, "tuning": TUNING_SITES, "both": results}
    return {name: summarise({site: results[site] for site in sites}) for name, sites in sets.items()}


def with_restadm():
    return on_sites(gateway_detector(model))


def without_restadm():
    return on_sites(gateway_detector(without_network(model)))


def limits():
    return on_sites(learned_limits)


def small_faults():
    table = healthy_rooms(options.folder / "sensors")
    return summarise({"lab and office": judge(gateway_detector(model), table, range(1, 6), SMALL_FAULTS)})


def labelled_events():
    found = {}
    for path in sorted(options.folder.glob("sensors/LWSNDR/*.txt")):
        log = read_log(path, LogOptions(period_s=5))
        raised = gateway_detector(model)(log.table)
        event_ms = log.table["time"][log.labels == 1]
        latest_ms = event_ms.max() + SLOT_MS
        delays_ms = [
            incident.opened - event_ms.min() for incident in raised if event_ms.min() <= incident.opened <= latest_ms
        ]
        outcome = f"after {delays_ms[0] / MINUTE_MS:.1f} min" if delays_ms else "no new incident"
        found[path.stem] = {
            "event": outcome if len(event_ms) else None,
            "other_incidents": len(raised) - len(delays_ms),
        }
    return found


def failing_motes():
    """Hours from the last temperature anomaly to open before a mote's first reading over 120 °C."""
    table = intel_motes(options.folder / "sensors")
    raised = gateway_detector(model)(table)
    found = {}
    for node, dead_ms in table[table["temperature"] > 120].groupby("node")["time"].min().items():
        own = [
            one
            for one in raised
            if one.node == node and "temperature" in one.channels and BATTERIES_FAIL_MS < one.opened < dead_ms
        ]
        last = [one for one in own if one.kind == "anomaly"][-1:] or own
        found[node] = round((dead_ms - last[0].opened) / HOUR_MS, 1) if last else None
    return found


PARTS = {
    part.__name__: part
    for part in (
        with_restadm,
        without_restadm,
        limits,
        small_faults,
        labelled_events,
        failing_motes,
    )
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, metavar="DIR")
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
parser.add_argument("--model", type=Path, default=starter_path("sensors"))
options = parser.parse_args()
model = SensorModel(load_bundle(options.model))
print(json.dumps({"model": model.id} | {name: PARTS[name]() for name in options.parts or PARTS}, indent=1))
