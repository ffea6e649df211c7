"""A log's scores, as the rows of a table with its header."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import isnan, nan

import numpy as np

from vedette_gateway.detection.detector import Detector
from vedette_gateway.logs.stream import LogStream
from vedette_gateway.logs.write import as_text
from vedette_gateway.settings.schema import Settings
from vedette_gateway.times import iso
from vedette_models.errors import DataError
from vedette_models.sensor_model import SensorModel
from vedette_models.tables.model import MachineModel
from vedette_models.tables.names import find_channels
from vedette_models.tables.scoring import TableScorer

HEADER = ("time", "node", "score")
DIGITS = 5


def score_rows(model: SensorModel, log: LogStream) -> Iterator[Sequence[object]]:
    return _machine_rows(model.machines[0], log) if model.machines else _room_rows(model, log)


def _room_rows(model: SensorModel, log: LogStream) -> Iterator[Sequence[object]]:
    """One for each step, with the highest score of the node's channels."""
    yield HEADER
    detector = Detector(model, Settings())
    for batch in log.batches():
        detector.process(batch)
        yield from ((iso(step.time), as_text(step.node), step.score) for step in batch if step.score is not None)


def _machine_rows(model: MachineModel, log: LogStream) -> Iterator[Sequence[object]]:
    """One for each reading, with each channel's part in its score."""
    names = find_channels(model.features.channels, log.channels)
    nodes = {
        node for node, channels in log.channels_by_node.items() if len(log.nodes) == 1 or model.suits(node, channels)
    }
    scorers: dict[str, TableScorer] = {}
    if not nodes:
        raise DataError(f"no node has the model's {len(names)} channels")
    yield *HEADER, *names
    for whole_batch in log.batches(by_time=True):
        batch = [reading for reading in whole_batch if reading.node in nodes]
        values = np.array([[reading.values.get(name, nan) for name in names] for reading in batch])
        rows_by_node = defaultdict(list)
        for row, reading in enumerate(batch):
            rows_by_node[reading.node].append(row)
        scores = np.empty((len(batch), 1 + len(names)))
        for node, rows in rows_by_node.items():
            if node not in scorers:
                scorers[node] = model.scorer(node, values[rows[0]])
            own = scorers[node].score(values[rows], np.array([batch[row].time for row in rows]))
            scores[rows] = np.column_stack([own.total, own.parts])
        for reading, cells in zip(batch, scores.round(DIGITS).tolist(), strict=True):
            if not isnan(cells[0]):
                yield iso(reading.time), as_text(reading.node), *cells
