"""A traffic bundle, ready to classify rows."""

from collections.abc import Sequence

import msgspec
import numpy as np

from vedette_models.arrays import Doubles, Floats
from vedette_models.bundles.file import Bundle
from vedette_models.bundles.runtime import Network
from vedette_models.errors import BundleError
from vedette_models.traffic.columns import Column

BENIGN = "Benign"
SITE_FLAGGED_SHARE = 0.001
MIN_SITE_ROWS = 1000  # for a threshold
LARGEST = 1e30  # leaves room in 32 bits

Label = str | int | float | bool


class Features(msgspec.Struct, frozen=True):
    columns: list[str]
    categories: list[str] = []  # the columns that hold them
    takes_missing: bool = False  # as NaN. Otherwise a missing cell is zero


class Calibration(msgspec.Struct, frozen=True):
    classes: list[str]
    threshold: float  # the probability of attack at which a row raises an incident
    ordinary: list[float]  # a typical benign row, against which decisions are explained
    labels: list[Label] = []  # the classes as the user's own table wrote them


def finite(values: Floats | Doubles) -> Floats:
    """Empty and infinite cells become zero."""
    return np.nan_to_num(values, nan=0, posinf=0, neginf=0).clip(-LARGEST, LARGEST).astype(np.float32, copy=False)


class Classifier:
    def __init__(self, bundle: Bundle) -> None:
        if bundle.manifest.kind != "traffic":
            raise BundleError(f"this is a bundle for {bundle.manifest.kind}, and traffic needs one of its own")
        self.features = bundle.part("features", Features)
        self.columns = self.features.columns
        calibration = bundle.part("calibration", Calibration)
        self.classes = calibration.classes
        self.labels: Sequence[Label] = calibration.labels or calibration.classes
        self.threshold = calibration.threshold
        self._ordinary = np.array(calibration.ordinary, np.float32)
        self._network = Network(bundle)
        columns_fit = self._network.row_shape == self._ordinary.shape == (len(self.columns),)
        classes_fit = bundle.test_outputs[0].shape[1:] == (len(self.classes),)
        may_lack_benign = self.features.takes_missing  # only a table's own model does, and no gateway runs one
        classes_fit &= len(self.labels) == len(self.classes) and (BENIGN in self.classes or may_lack_benign)
        if not (columns_fit and classes_fit):
            raise BundleError("the bundle's columns and classes do not fit its network")

    @property
    def benign(self) -> int:
        if BENIGN not in self.classes:
            raise BundleError("none of the bundle's classes is ordinary traffic")
        return self.classes.index(BENIGN)

    def positions(self, available: Sequence[str]) -> list[int]:
        """Where the bundle's columns lie among `available`."""
        if missing := [name for name in self.columns if name not in available]:
            raise BundleError(f"the bundle needs columns that this data lacks: {', '.join(missing[:5])}")
        return [available.index(name) for name in self.columns]

    def probabilities(self, values: Floats) -> Column:
        """(n_rows, n_columns) -> (n_rows, n_classes). In 64 bits, since a site's threshold may lie very close to 1."""
        if not len(values):
            return np.zeros((0, len(self.classes)))
        logits = self._network(self._readable(values))[0].astype(np.float64)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        result: Doubles = odds / odds.sum(axis=1, keepdims=True)
        return result

    def attack_scores(self, values: Floats, columns: Sequence[str]) -> Doubles:
        """Each row's probability of attack. `columns` names those of `values`, which may be more than it reads."""
        scores: Doubles = 1 - self.probabilities(values[:, self.positions(columns)])[:, self.benign]
        return scores

    def site_threshold(self, ordinary: Floats, columns: Sequence[str]) -> float:
        """The bundle's own, or higher: just above all but a few of the site's ordinary rows. It may exceed 1."""
        highest = np.quantile(self.attack_scores(ordinary, columns), 1 - SITE_FLAGGED_SHARE, method="higher")
        return max(self.threshold, float(np.nextafter(highest, np.inf)))

    def contributions(self, row: Floats, kind: int, columns: list[int], rival: int | None = None) -> Floats:
        """How far each of `columns` moves `row` towards class `kind`, from benign or from a `rival` class.

        The mean of what is lost by making that column alone ordinary, and gained by making it alone unusual.
        """
        row = self._readable(row)
        is_varied = np.eye(len(row), dtype=bool)[columns]  # (n_varied, n_columns): one column in each trial
        without_each = np.where(is_varied, self._ordinary, row)
        with_only_each = np.where(is_varied, row, self._ordinary)
        logits = self._network(np.vstack([row, self._ordinary, without_each, with_only_each]))[0]
        margins = logits[:, kind] - logits[:, self.benign if rival is None else rival]
        margin_of_row, margin_of_ordinary = margins[:2]
        margins_without, margins_with_only = margins[2:].reshape(2, len(columns))
        result: Floats = (margin_of_row - margins_without + margins_with_only - margin_of_ordinary) / 2
        return result

    def _readable(self, values: Floats) -> Floats:
        return values.clip(-LARGEST, LARGEST) if self.features.takes_missing else finite(values)
