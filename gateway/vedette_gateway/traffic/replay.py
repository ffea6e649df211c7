"""Capture files through the same monitor as live traffic."""

from collections.abc import Sequence
from pathlib import Path

from vedette_gateway.records.incident import Incident, final_states
from vedette_gateway.traffic.captures import Capture
from vedette_gateway.traffic.monitor import Monitor
from vedette_gateway.traffic.watcher import Watcher
from vedette_models.bundles.file import Bundle


def replay_captures(bundle: Bundle, paths: Sequence[Path]) -> tuple[list[Incident], list[str]]:
    """The files in order of time, from a fresh state. Returns the incidents, and notes for the user."""
    watcher = Watcher(bundle)
    monitor = Monitor(watcher)
    changes = []
    notes = []
    if len(paths) > 1:  # rotation leaves an empty file, and a shell puts dump10 before dump2
        notes += [f"{path.name}: it is empty" for path in paths if not path.stat().st_size]
        paths = sorted((path for path in paths if path.stat().st_size), key=_start_s)
    for capture in map(Capture, paths):
        for packets in capture:
            changes += monitor.feed(packets)
        notes += capture.notes
    changes += monitor.finish()
    if watcher.n_skipped:
        notes.append(f"{watcher.n_skipped:,} of {watcher.n_packets:,} packets came too fast, and were skipped")
    return final_states(changes), notes


def _start_s(path: Path) -> float:
    return next((float(packets.time[0]) for packets in Capture(path)), 0)
