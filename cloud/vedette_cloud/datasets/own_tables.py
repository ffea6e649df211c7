"""What the columns and labels mean in a flow table of no known data set."""

import re
from typing import Any

import pandas as pd

from vedette_cloud.datasets.cells import MISSING_MARKS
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
    r"(src|source|dst|dest|destination|flow|s|d|ds)?(id|ip|ipv4|ipv6|addr|address|mac)"
    r"|uid|index|unnamed|ts|timestamp|date|datetime|stime|ltime|pkseqid"
)
TIME_NAMES = frozenset({"time", "start", "end", "start_time", "end_time", "frame_time", "no"})
ADDRESS = r"(\d{1,3}\.){3}\d{1,3}(:\d+)?|[0-9a-fA-F]*(:[0-9a-fA-F]*){2,}"  # or a time of day
CATEGORY_WORD = re.compile(r"(src|source|dst|dest|destination|s|d|ds)?port|proto|protocol")
MIN_NUMERIC_SHARE = 0.9  # of a column's filled cells


def label_column(columns: list[str]) -> str | None:
    by_plain_name = {"_".join(_words(name)): name for name in columns}
    return next((by_plain_name[name] for name in LABEL_COLUMNS if name in by_plain_name), None)


def feature_columns(sample: pd.DataFrame) -> list[str]:
    """The columns of a table's first rows that are neither labels nor identifiers."""
    return [name for name in sample.columns if _may_be_feature(name) and not _holds_addresses(sample[name])]


def category_columns(sample: pd.DataFrame) -> list[str]:
    """Those that hold text, or name a protocol or a port. A rate such as `same_src_port_rate` is a number."""
    return [name for name in sample.columns if _names_category(name) or _holds_text(sample[name])]


def class_of(label: str) -> str:
    if BENIGN_LABELS.fullmatch(label.strip().lower()):
        return BENIGN
    return ATTACK if ATTACK_LABELS.fullmatch(label.strip().lower()) else label.strip().capitalize()


def _may_be_feature(name: str) -> bool:
    words = _words(name)
    return "_".join(words) not in {*LABEL_COLUMNS, *TIME_NAMES} and not any(map(IDENTIFYING_WORD.fullmatch, words))


def _names_category(name: str) -> bool:
    words = [word for word in _words(name) if word not in ("type", "number", "num", "no")]
    return bool(words and CATEGORY_WORD.fullmatch(words[-1]))


def _holds_text(cells: "pd.Series[Any]") -> bool:
    filled = cells[~cells.isin(MISSING_MARKS)].dropna()
    if filled.empty:  # Zeek's text columns may be so for thousands of rows
        return bool(cells.notna().any())
    return bool(pd.to_numeric(filled, errors="coerce").notna().mean() < MIN_NUMERIC_SHARE)


def _holds_addresses(cells: "pd.Series[Any]") -> bool:
    return bool(cells.dropna().astype(str).str.fullmatch(ADDRESS).sum() > len(cells) / 2)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower())
