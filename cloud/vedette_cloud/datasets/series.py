"""Reads SMD, PSM and TSB-AD in their official layouts, plain or compressed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from vedette_cloud.datasets.files import csv_options, files_under, plain_name, reading
from vedette_models.arrays import Flags, Floats
from vedette_models.channels import MAX_MAGNITUDE
from vedette_models.errors import DataError
from vedette_models.tables.features import DEFAULT_PERIOD_MS
from vedette_models.tables.names import numbered_channel

Layout = Literal["smd", "psm", "tsb-ad"]
MIN_TRAINING_STEPS = 200
_TSB_AD_NAME = re.compile(r".*_tr_(?P<n_train>\d+)(_1st_\d+)?\.csv")


@dataclass(frozen=True)
class Cause:
    """The channels that a data set's authors blame for the test steps from `start` up to `end`."""

    start: int
    end: int
    channels: tuple[int, ...]


@dataclass(frozen=True)
class Series:
    """The test steps follow the training steps."""

    name: str
    channels: tuple[str, ...]
    values: Floats  # (n_train + n_test, n_channels)
    n_train: int
    labels: Flags  # (n_test,)
    n_filled: int = 0  # empty or infinite cells, each replaced by the value before it
    causes: tuple[Cause, ...] = ()
    period_ms: int = DEFAULT_PERIOD_MS

    @property
    def train(self) -> Floats:
        return self.values[: self.n_train]

    @property
    def test(self) -> Floats:
        return self.values[self.n_train :]


def make_series(name: str, frame: pd.DataFrame, n_train: int, labels: Flags, causes: Sequence[Cause] = ()) -> Series:
    if n_train < MIN_TRAINING_STEPS:
        raise DataError(f"{name} has {n_train} training steps, and at least {MIN_TRAINING_STEPS} are needed")
    if len(labels) != len(frame) - n_train:
        raise DataError(f"{name} has {len(frame) - n_train} test rows but {len(labels)} labels")
    frame = frame.where(frame.abs() < MAX_MAGNITUDE)
    filled = frame.ffill().fillna(frame.iloc[:n_train].median()).fillna(0)
    values = np.ascontiguousarray(filled, np.float32)
    channels = tuple(map(str, frame.columns))
    return Series(name, channels, values, n_train, labels, int(frame.isna().sum().sum()), tuple(causes))


def find_layout(folder: Path) -> Layout | None:
    """Which benchmark `folder` holds, if any."""
    if _machines(folder):
        return "smd"
    if _find(folder, "test_label.csv"):
        return "psm"
    return "tsb-ad" if _tsb_ad_files(folder) else None


def load_series(layout: Layout, folder: Path, only: Sequence[str] = (), *, with_test: bool = True) -> list[Series]:
    if layout == "tsb-ad":
        return _tsb_ad(folder, only, with_test)
    if not folder.is_dir():
        raise DataError(f"{folder}: no such folder")
    if layout == "psm":
        return [_psm(folder, with_test)]
    names = _machines(folder)
    if not names:
        raise DataError(f"{folder}: SMD has train/machine-*.txt, test/ and test_label/, and this folder does not")
    if unknown := set(only) - set(names):
        raise DataError(f"{folder} has no {min(unknown)}; it has {', '.join(names)}")
    return [_smd(folder, name, with_test) for name in only or names]


def _machines(folder: Path) -> list[str]:
    names = {plain_name(path) for path in folder.glob("train/machine-*")}
    return sorted(name.stem for name in names if name.suffix == ".txt")


def _smd(folder: Path, name: str, with_test: bool) -> Series:
    def read(part: str) -> pd.DataFrame:
        frame = _numbers(_require(folder / part, f"{name}.txt"), header=None)
        return frame.rename(columns=numbered_channel)

    train = read("train")
    if not with_test:
        return make_series(name, train, len(train), np.zeros(0, bool))
    causes_file = _find(folder / "interpretation_label", f"{name}.txt")
    causes = _causes(causes_file, train.shape[1]) if causes_file else []
    frame = _join(name, train, read("test"))
    return make_series(name, frame, len(train), _flags(name, read("test_label")), causes)


def _psm(folder: Path, with_test: bool) -> Series:
    def read(part: str) -> pd.DataFrame:
        frame = _numbers(_require(folder, f"{part}.csv"), header=0).rename(columns=lambda name: name.strip().lower())
        return frame.drop(columns=[name for name in frame.columns if name.startswith("timestamp")])

    train = read("train")
    if not with_test:
        return make_series("psm", train, len(train), np.zeros(0, bool))
    return make_series("psm", _join("psm", train, read("test")), len(train), _flags("psm", read("test_label")))


def _tsb_ad_files(path: Path) -> dict[str, Path]:
    """By their names, without the endings."""
    files = [file for file in files_under(path) if _TSB_AD_NAME.fullmatch(plain_name(file).name)]
    return {file.name[: len(plain_name(file).stem)]: file for file in files}


def _tsb_ad(path: Path, only: Sequence[str], with_test: bool) -> list[Series]:
    """Each file is one series, in its own units. Its name gives the number of rows to train on."""
    files = _tsb_ad_files(path)
    if not files:
        raise DataError(f"{path}: TSB-AD's files have names such as 001_NAB_id_1_Facility_tr_1007_1st_2014.csv")
    if unknown := set(only) - set(files):
        raise DataError(f"{path} has no {min(unknown)}")
    series = []
    for name in only or files:
        frame = _numbers(files[name], header=0).rename(columns=str.strip)
        if frame.shape[1] < 2 or frame.columns[-1].lower() != "label":
            raise DataError(f"{files[name]}: its last column must be `Label`, after those with the values")
        n_train = int(name.lower().rpartition("_tr_")[2].partition("_")[0])
        if n_train > len(frame):
            raise DataError(f"{files[name]} has {len(frame)} rows, and its name gives {n_train} to train on")
        frame = frame if with_test else frame[:n_train]
        series.append(make_series(name, frame.iloc[:, :-1], n_train, _flags(name, frame.iloc[n_train:, -1:])))
    return series


def scaled(series: Series) -> Series:
    """So that the training steps lie roughly between 0 and 1, as the baselines need."""
    low, high = np.quantile(series.train, [0.001, 0.999], axis=0)
    return replace(series, values=((series.values - low) / np.where(high > low, high - low, 1)).astype(np.float32))


def _join(name: str, train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    if set(train.columns) != set(test.columns):
        raise DataError(f"{name}: the {train.shape[1]} training columns are not the {test.shape[1]} test columns")
    return pd.concat([train, test], ignore_index=True)


def _flags(name: str, labels: pd.DataFrame) -> Flags:
    if labels.shape[1] != 1 or not labels.isin([0, 1]).all(axis=None):
        raise DataError(f"{name}: the labels must be one column of 0 and 1")
    return labels.to_numpy(bool)[:, 0]


def _causes(path: Path, n_channels: int) -> list[Cause]:
    """Each line reads `START-END:CHANNEL,CHANNEL`, with channels counted from 1."""
    if not path.stat().st_size:
        return []
    causes = []
    with reading(path):
        for line in pd.read_csv(path, sep="\t", header=None, dtype=str)[0]:
            start, end, *channels = map(int, re.split("[-:,]", line.strip(", ")))
            causes.append(Cause(start, end, tuple(number - 1 for number in channels if 0 < number <= n_channels)))
    return causes


def _numbers(path: Path, header: int | None) -> pd.DataFrame:
    with reading(path):
        frame: pd.DataFrame = pd.read_csv(path, header=header, dtype=np.float64, **csv_options(path))
        return frame.dropna(how="all")


def _find(folder: Path, name: str) -> Path | None:
    return next((path for path in sorted(folder.glob("*")) if plain_name(path).name == name), None)


def _require(folder: Path, name: str) -> Path:
    path = _find(folder, name)
    if path is None:
        raise DataError(f"{folder / name} is missing")
    return path
