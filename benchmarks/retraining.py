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
from harness.rooms import starter
from harness.sites import gateway_detector, judge, read_site
from vedette_gateway.times import DAY_MS
from vedette_models.bundles.file import load_bundle
from vedette_models.sensor_model import SensorModel

MIN_DAYS = 182
SEEDS = (1, 2, 3)


def figures(model, table):
    counts, outcomes = judge(gateway_detector(model), table, SEEDS)
    is_harm = outcomes["is_harm"].astype(bool)
    return {
        "weeks": round(counts["weeks"], 1),
        "alarms": int(counts["alarms"]),
        "incidents": int(counts["incidents"]),
        "harms": int(is_harm.sum()),
        "harms_caught": int(outcomes["is_caught"][is_harm].sum()),
        "others": int((~is_harm).sum()),
        "others_caught": int(outcomes["is_caught"][~is_harm].sum()),
    }


def retrained(first_half):
    """The job's new model, and whether the job would publish it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log = first_half.assign(time=pd.to_datetime(first_half["time"], unit="ms", utc=True))
        log.to_csv(folder / "log.csv", index=False)
        report = vedette("retrain", folder / "log.csv", "--days", 400, "--hub", folder, check=False)
        kept = folder / "reports/logs/latest-sensors.bundle"
        return SensorModel(load_bundle(kept)) if kept.exists() else None, "The new model is better" in report.stdout


def study(table):
    days = table["time"] // DAY_MS
    if days.nunique() < MIN_DAYS:
        return None
    is_first_half = days < days.drop_duplicates().median()
    model, is_published = retrained(table[is_first_half])
    before = figures(starter(), table[~is_first_half])
    new = figures(model, table[~is_first_half]) if model else before
    return {"published": is_published, "starter": before, "new": new, "in_use": new if is_published else before}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, metavar="DIR")
parser.add_argument("sites", nargs="*", metavar="SITE", help="such as halls/heathack-01")
options = parser.parse_args()
every_site = [f"{path.parent.name}/{path.name.partition('.')[0]}" for path in options.folder.glob("sites/*/*.csv.gz")]
results = {site: study(read_site(options.folder, site)) for site in options.sites or sorted(every_site)}
sites = {site: result for site, result in results.items() if result}
totals = {
    part: pd.DataFrame(result[part] for result in sites.values()).sum().round(1).to_dict()
    for part in ("starter", "new", "in_use")
}
print(json.dumps({"starter": starter().id, "totals": totals, "sites": sites}, indent=1))
