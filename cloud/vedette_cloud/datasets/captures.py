"""Labelled per-host rows: from folders of captures, from generated scenes, and from a site's own watcher."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vedette_cloud.datasets.files import files_under
from vedette_cloud.datasets.tables import Table
from vedette_cloud.simulation.attacks import ATTACKS
from vedette_cloud.simulation.scenes import Scene, make_scene
from vedette_cloud.simulation.wire import write_capture
from vedette_gateway.traffic.captures import Capture, is_capture
from vedette_models.arrays import Floats
from vedette_models.errors import DataError
from vedette_models.traffic.classifier import BENIGN
from vedette_models.traffic.columns import Column, run_starts
from vedette_models.traffic.hosts import COLUMNS, HostFeatures
from vedette_models.traffic.rows import Rows

CLASSES = (BENIGN, *ATTACKS)
_WINDOW, _FUTILE, _PACKETS, _CONNECTIONS = map(COLUMNS.index, ("window", "futile", "futile_packets", "connections"))


class Labelled(NamedTuple):
    """The rows of one recording that have one class."""

    kind: str
    values: Floats


def find_captures(paths: Sequence[Path]) -> list[Path]:
    return [file for path in paths for file in files_under(path) if is_capture(file)]


def capture_rows(path: Path) -> Rows:
    features = HostFeatures()
    return Rows.join([*map(features.feed, Capture(path)), features.finish()])


def label_capture(path: Path, root: Path) -> Labelled:
    """The class is benign if a folder or the file is named so, and otherwise the name of the file's folder.

    An attack's capture has bystanders too, so only the busiest row of each window is taken.
    """
    names = [root.resolve().name, *path.relative_to(root).parts] if root.is_dir() else path.resolve().parts[-2:]
    rows = capture_rows(path)
    if any(re.match(r"(benign|normal|ordinary)(?![a-z])", name.lower()) for name in names):
        return Labelled(BENIGN, rows.values)
    if len(names) == 2 and not _known_class(names[0]) and not names[0].lower().startswith("attack"):
        raise DataError(f"{path}: its class is unknown; put it in a folder such as benign/, attack/ or port-scan/")
    values = rows.values
    weight = values[:, _FUTILE] + values[:, _CONNECTIONS] + values[:, _PACKETS] / 100
    order = np.lexsort((rows.outgoing, -weight, rows.time, values[:, _WINDOW]))
    busiest = order[run_starts(rows.time[order]) | run_starts(values[order, _WINDOW])]
    return Labelled(_known_class(names[-2]) or names[-2], values[busiest])


def generated(n_scenes: int, seed: Sequence[int]) -> list[Labelled]:
    """Each scene is written to a capture file and read back, as a recording would be."""
    found = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scene.pcap")
        for number in range(n_scenes):
            scene = make_scene(np.random.default_rng([*seed, number]), with_attack=number % 4 > 0)
            write_capture(path, scene.packets)
            found += _label_scene(scene, capture_rows(path))
    return found


def to_table(parts: Sequence[Labelled], classes: Sequence[str]) -> Table:
    sizes = [len(part.values) for part in parts]
    values = np.concatenate([np.zeros((0, len(COLUMNS)), np.float32), *(part.values for part in parts)])
    labels = np.repeat([classes.index(part.kind) for part in parts], sizes).astype(np.int64)
    return Table(values, labels, np.repeat(np.arange(len(parts)), sizes), COLUMNS, tuple(classes))


def _known_class(name: str) -> str | None:
    return next((kind for kind in ATTACKS if kind.lower() == re.sub(r"[-_]", " ", name.lower())), None)


def _label_scene(scene: Scene, rows: Rows) -> list[Labelled]:
    if scene.attack is None or scene.kind is None:
        return [Labelled(BENIGN, rows.values)]
    starts, times = rows.time - rows.values[:, _WINDOW], scene.attack.packets.time

    def within(moments: Column) -> Column:
        counts: Column = np.searchsorted(moments, rows.time) - np.searchsorted(moments, starts)
        return counts

    struck = (rows.host[:, 1] == scene.host) & (rows.outgoing == scene.attack.outgoing) & (within(times) > 0)
    telling = struck & (within(scene.attack.blows) >= scene.attack.n_telling)
    return [Labelled(BENIGN, rows.values[~struck]), Labelled(scene.kind, rows.values[telling])]
