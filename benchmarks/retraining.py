"""Whether retraining pays: each site with half a year of readings is retrained on its first half, as JSON.

python -m benchmarks.retraining DIR [SITE...]

DIR holds sites/; docs/detection.md says where they are from. The second half is judged as in `benchmarks.rooms`.
"""

import argparse
import json
import tempfile
from pathlib import Path

import pandas as pd

from harness.gateway import vedette
from harness.room_faults import SMALL_FAULTS
from harness.rooms import starter
from harness.sites import gateway_detector, judge, read_site
from vedette_gateway.times import DAY_MS
from vedette_models.bundles.file import load_bundle, starter_path
from vedette_models.sensor_model import SensorModel

MIN_DAYS = 182
SEEDS = (1, 2, 3)
SMALL_MS = 60 * DAY_MS  # of each second half, also get small faults


def figures(model, table):
    counts, outcomes = judge(gateway_detector(model), table, SEEDS)
    is_harm = outcomes["is_harm"].astype(bool)
    _, small = judge(gateway_detector(model), table[table["time"] < table["time"].min() + SMALL_MS], [1], SMALL_FAULTS)
    return {
        "weeks": round(counts["weeks"], 1),
        "alarms": int(counts["alarms"]),
        "incidents": int(counts["incidents"]),
        "harms": int(is_harm.sum()),
        "harms_caught": int(outcomes["is_caught"][is_harm].sum()),
        "others": int((~is_harm).sum()),
        "others_caught": int(outcomes["is_caught"][~is_harm].sum()),
        "small": len(small),
        "small_caught": int(small["is_caught"].sum()),
    }


def retrained(first_half):
    """The job's new model, if the job would publish it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log = first_half.assign(time=pd.to_datetime(first_half["time"], unit="ms", utc=True))
        log.to_csv(folder / "log.csv", index=False)
        report = vedette("retrain", folder / "log.csv", "--hub", folder, check=False)
        if "The new model is better" not in report.stdout:
            return None
        return load_bundle(folder / "reports/logs/latest-sensors.bundle")


def study(table):
    days = table["time"] // DAY_MS
    if days.nunique() < MIN_DAYS:
        return None
    is_first_half = days < days.drop_duplicates().median()
    bundle = retrained(table[is_first_half])
    before = figures(starter(), table[~is_first_half])
    if not bundle:
        return {"published": None, "starter": before, "in_use": before, "threshold_alone": before}
    model = SensorModel(bundle)
    is_trained = bundle.network != load_bundle(starter_path("sensors")).network
    plain = SensorModel(load_bundle(starter_path("sensors")))
    plain.thresholds = model.thresholds
    return {
        "published": {"notice": model.thresholds.notice, "is_trained": is_trained},
        "starter": before,
        "in_use": figures(model, table[~is_first_half]),
        "threshold_alone": figures(plain, table[~is_first_half]),
    }


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, metavar="DIR")
parser.add_argument("sites", nargs="*", metavar="SITE", help="such as halls/heathack-01")
options = parser.parse_args()
every_site = [f"{path.parent.name}/{path.name.partition('.')[0]}" for path in options.folder.glob("sites/*/*.csv.gz")]
results = {site: study(read_site(options.folder, site)) for site in options.sites or sorted(every_site)}
sites = {site: result for site, result in results.items() if result}
totals = {
    part: pd.DataFrame(result[part] for result in sites.values()).sum().round(1).to_dict()
    for part in ("starter", "in_use", "threshold_alone")
}
print(json.dumps({"starter": starter().id, "totals": totals, "sites": sites}, indent=1))
