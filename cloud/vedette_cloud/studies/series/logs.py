"""A labelled sensor log as series, and the gateway's own detector as a method."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vedette_cloud.datasets.series import Series, make_series, scaled
from vedette_cloud.studies.series.scores import Method, Run, Scores
from vedette_gateway.detection.detector import Detector
from vedette_gateway.logs.read import Log
from vedette_gateway.settings.schema import Settings
from vedette_models.bundles.file import Bundle
from vedette_models.errors import DataError
from vedette_models.sensor_model import SensorModel
from vedette_models.tables.features import period_of


def log_series(log: Log, train_share: float) -> list[Series]:
    """One series a node, with a step for each reading. Its first readings are for training, whatever their labels."""
    if log.labels is None:
        raise DataError("the log has no label column; call one `label`, or name it with --columns 'HEADER=label'")
    series = []
    for node, rows in log.table.groupby("node", sort=False):
        n_train = round(len(rows) * train_share)
        frame = rows[log.channels]
        frame = frame.loc[:, frame.iloc[:n_train].notna().any()]
        if frame.empty:
            raise DataError(f"{node} has no value among its first {n_train} readings")
        labels = log.labels.loc[rows.index].fillna(0).to_numpy()[n_train:] != 0
        period_ms = period_of(rows["time"].to_numpy()[:n_train])
        series.append(replace(scaled(make_series(str(node), frame, n_train, labels)), period_ms=period_ms))
    return series


def gateway(log: Log, bundle: Bundle) -> Method:
    """The room model as the gateway runs it: it learns as it goes, scores each step, and raises from 1 up."""
    detector = Detector(SensorModel(bundle), Settings())
    scores = []
    for batch in log.batches():
        detector.process(batch)
        scores += [reading.score for reading in batch]
    # A reading without a score takes the last one of its node.
    by_node = pd.Series(scores, dtype=float).groupby(log.table["node"].to_numpy())
    held = by_node.ffill().fillna(0).to_numpy(np.float32)

    def score(series: Series, run: Run) -> Scores:
        return Scores(held[log.table["node"] == series.name], np.zeros_like(series.values), threshold=1.0)

    return score
