"""What one run of a command costs."""

import json
import resource
import subprocess
import sys
from typing import NamedTuple

from harness.gateway import VEDETTE

# A child's peak memory starts at its parent's, so a small process stands between.
LAUNCHER = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([used.ru_utime + used.ru_stime, time.perf_counter() - started, used.ru_maxrss / 1000, status]))
"""


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float
    status: int
    errors: str


def cost(*command, cap_bytes=resource.RLIM_INFINITY, check=True):
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *map(str, command)],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap_bytes, cap_bytes)),
    )
    found = Cost(*json.loads(done.stdout), done.stderr)
    assert not (check and found.status), found.errors
    return found


def best_of(n_runs, *arguments, **options):
    return min(cost(VEDETTE, *arguments, **options) for _ in range(n_runs))
