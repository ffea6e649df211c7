"""What the columns and labels mean in a flow table of no known data set."""

import re

import pandas as pd

from vedette_cloud.datasets.table import ATTACK
from vedette_models.traffic.classifier import BENIGN

# The first that is present holds the class. None is ever an input, since each gives the label away.
LABEL_COLUMNS = (
    *("attack_cat", "attack_type", "attack_category", "attack_name", "category", "attack", "class", "type", "label"),
    *("labels", "target", "subcategory", "sub_category", "is_attack", "attack_label", "malicious", "anomaly"),
)
BENIGN_LABELS = re.compile(r"0(\.0*)?|false|no|(benign|normal|legit|legitimate|ordinary)([ _.-]?traffic|\.)?")
ATTACK_LABELS = re.compile(r"1(\.0*)?|true|yes")
# These tell who or when, and so a test bed's few attackers from the rest.
IDENTIFYING_WORD = re.compile(
    r"(src|source|dst|dest|destination|flow|s|d|ds)?(id|ip|ipv4|ipv6|addr|address|mac|port)"
    r"|uid|index|unnamed|ts|timestamp|date|datetime|stime|ltime|pkseqid"
)
TIME_NAMES = frozenset({"time", "start", "end", "start_time", "end_time", "frame_time", "no"})
MIN_NUMERIC_SHARE = 0.9  # of a column's filled cells


def label_column(columns: list[str]) -> str | None:
    by_plain_name = {"_".join(_words(name)): name for name in columns}
    return next((by_plain_name[name] for name in LABEL_COLUMNS if name in by_plain_name), None)


def feature_columns(sample: pd.DataFrame) -> list[str]:
    """The numeric columns of a table's first rows that are neither labels nor identifiers."""
    return [name for name in sample.columns if _may_be_feature(name) and _is_numeric(sample[name])]


def class_of(label: str) -> str:
    if BENIGN_LABELS.fullmatch(label.strip().lower()):
        return BENIGN
    return ATTACK if ATTACK_LABELS.fullmatch(label.strip().lower()) else label.strip().capitalize()


def _may_be_feature(name: str) -> bool:
    words = _words(name)
    return "_".join(words) not in {*LABEL_COLUMNS, *TIME_NAMES} and not any(map(IDENTIFYING_WORD.fullmatch, words))


def _is_numeric(cells: "pd.Series[float]") -> bool:
    filled = cells.dropna()
    return len(filled) > 0 and bool(pd.to_numeric(filled, errors="coerce").notna().mean() >= MIN_NUMERIC_SHARE)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower())
