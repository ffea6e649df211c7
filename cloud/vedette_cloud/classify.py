"""Runs a classifier's bundle on a table's rows, through ONNX Runtime."""

import numpy as np
import pandas as pd

from vedette_cloud.datasets.cells import values_in
from vedette_models.arrays import Doubles, Floats
from vedette_models.traffic.classifier import BENIGN, Classifier

ROWS_AT_ONCE = 20_000


def values_for(model: Classifier, frame: pd.DataFrame) -> Floats:
    return values_in(frame, model.columns, model.features.categories)


def weights_of(model: Classifier, values: Floats, probabilities: Doubles) -> Floats:
    """(n_rows, n_columns): how far each cell moved its row towards its class, in log-odds.

    An attack is weighed against ordinary traffic, and any other row against its next likeliest class.
    """
    columns = list(range(len(model.columns)))
    weights = np.empty(values.shape, np.float32)
    for row, (rival, kind) in enumerate(probabilities.argsort(axis=1)[:, -2:].tolist()):
        is_attack = BENIGN in model.classes and kind != model.benign
        weights[row] = model.contributions(values[row], kind, columns, None if is_attack else rival)
    return weights
