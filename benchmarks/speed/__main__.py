"""Times every interface, with its rivals in the same run, and prints a Markdown table. Linux only.

python -m benchmarks.speed [PART...] [--log FILE] [--days N] [--json FILE]
"""

import argparse
import json
import os
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.speed import commands, live, month, store

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help="see docs/performance.md")
parser.add_argument("--log", type=Path, help="a log of your own to replay as well")
parser.add_argument("--days", type=int, default=30, help="of the simulated month")
parser.add_argument("--json", type=Path, help="keep the results here, in place of earlier ones of the same parts")
options = parser.parse_args()
PARTS = {
    "throughput": live.throughput,
    "latency": live.latency,
    "idle": live.idle,
    "month": partial(month.month, n_days=options.days),
    "replay": partial(commands.replay, log=options.log),
    "long": commands.long_logs,
    "refusals": commands.refusals,
    "size": store.size,
    "wear": store.wear,
    "history": store.history,
}
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()}; there are {', '.join(PARTS)}")


def report(rows, measure, found, target):
    rows.append({"measure": measure, "found": found, "target": target})
    print(f"| {measure} | {found} | {target} |", flush=True)


print("| Measure | Found | Target |\n| --- | --- | --- |")
for name in options.parts or PARTS:
    rows = []
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:  # on a disk, where /tmp may be memory
        PARTS[name](Path(scratch), partial(report, rows))
    if options.json:
        results = json.loads(options.json.read_text("utf-8")) if options.json.exists() else {}
        results[name] = {"cores": os.cpu_count(), "load": round(os.getloadavg()[1], 1), "rows": rows}
        options.json.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", "utf-8")
