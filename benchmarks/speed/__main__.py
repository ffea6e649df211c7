"""Times every interface, with its rivals in the same run, and prints a Markdown table. Linux only.

python -m benchmarks.speed [PART...] [--log FILE] [--days N]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.speed import commands, live, month

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help="throughput, latency, idle, commands, wear or month")
parser.add_argument("--log", type=Path, help="a log of your own to replay as well")
parser.add_argument("--days", type=int, default=30, help="of the simulated month, which takes 70 MB of disk a day")
options = parser.parse_args()
PARTS = {
    "throughput": live.throughput,
    "latency": live.latency,
    "idle": live.idle,
    "commands": partial(commands.commands, log=options.log),
    "wear": commands.card_wear,
    "month": partial(month.month, n_days=options.days),
}
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()}")

print("| Measure | Found | Target |\n| --- | --- | --- |")
for name in options.parts or PARTS:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:  # on a disk, where /tmp may be memory
        PARTS[name](Path(scratch), lambda *cells: print("|", " | ".join(cells), "|", flush=True))
