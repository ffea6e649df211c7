"""Tries a new model on the gateway's recent history, beside the one in use."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vedette_gateway.store.database import Database
from vedette_gateway.store.history import stored_history
from vedette_gateway.store.nodes import current_nodes
from vedette_gateway.store.traffic import ordinary_rows
from vedette_gateway.times import MINUTE_MS
from vedette_gateway.updates.backtest import HISTORY_DAYS, MAX_NODES, NodeHistory, backtest, latest_days
from vedette_models.arrays import Floats
from vedette_models.bundles.file import starter_path
from vedette_models.errors import BundleError
from vedette_models.sensor_model import SensorModel
from vedette_models.series.quantities import UNSCORED
from vedette_models.series.steps import SLOT_MS
from vedette_models.series.tokens import N_INPUTS, Token
from vedette_models.traffic import cic, hosts
from vedette_models.traffic.classifier import MIN_SITE_ROWS, Classifier

MIN_MINUTES = 24 * 60
BUDGET_S = 30  # for one run over the history; a large model is tried on less of it
MAX_LOAD = 0.25  # of a core, for all nodes
MAX_STEP_S = 0.25
MAX_TRAFFIC_ROW_S = 0.005
BLIND_SHARE = 0.6  # of what the model in use catches
MIN_TRAFFIC_ROWS = 200
MAX_FLAGGED_SHARE = 0.002  # with more, a model of a benchmark stays in shadow until it is fitted to the site


class Findings(NamedTuple):
    text: str
    is_worse: bool = False  # than the model in use, though not by enough to refuse it


class TooSlowError(BundleError):
    """The one fault that does harm even in shadow."""


def try_sensor_model(new: SensorModel, current: SensorModel, database: Database) -> Findings | None:
    """Raises the reason to refuse it. Otherwise returns what was seen, or None with no history to try it on."""
    tokens = np.ones((16, len(Token), N_INPUTS), np.float32)
    step_s = _cost_s(lambda: new.reconstructor.network(tokens)) / len(tokens)
    minute_s = step_s * MINUTE_MS / SLOT_MS  # for a minute of one series
    n_series = sum(len(set(info.channels) - UNSCORED) for info in current_nodes(database).values())
    if step_s > MAX_STEP_S or minute_s * n_series / 60 > MAX_LOAD:
        raise TooSlowError(f"it is too slow: {step_s * 1000:.0f} ms a step for each of {n_series} series")
    histories = _within(latest_days(stored_history(database, HISTORY_DAYS, MAX_NODES)), int(BUDGET_S / minute_s))
    if not histories:
        return None
    mine = backtest(new, histories)
    theirs = backtest(current, histories)
    figures = mine.describe(theirs)
    if mine.n_not_finite:
        raise BundleError(f"{mine.n_not_finite:,} of its scores were not finite")
    is_too_often = mine.n_incidents > 2 * theirs.n_incidents + 2 + mine.node_weeks
    is_too_long = mine.share_in_alarm > 2 * theirs.share_in_alarm + 0.2
    if is_too_often or is_too_long:
        raise BundleError(f"it floods with alarms, {mine.share_in_alarm:.0%} of the time: {figures}")
    if mine.n_harms_caught < BLIND_SHARE * theirs.n_harms_caught or mine.n_caught < BLIND_SHARE * theirs.n_caught:
        raise BundleError(f"it has gone blind: {figures}")
    if not mine.n_caught:  # a history on which neither sees a fault tries nothing
        return None
    judgement = mine.against(theirs)
    return Findings(f"{judgement}: {figures}", is_worse=judgement == "worse")


def _within(histories: dict[str, NodeHistory], series_minutes: int) -> dict[str, NodeHistory]:
    """As much of them as holds so many minutes of one series. Only a large network is tried on less than all."""
    chosen: dict[str, NodeHistory] = {}
    for node, history in histories.items():
        recording = history.recording
        n_series = len(recording.scored_channels())
        n_minutes = max(series_minutes // n_series, 0 if chosen else MIN_MINUTES)
        if n_minutes >= recording.n_minutes:
            chosen[node] = history
        elif n_minutes >= MIN_MINUTES:
            chosen[node] = NodeHistory(recording.part(-n_minutes), n_minutes // 2)
        series_minutes -= recording.n_minutes * n_series
    return chosen


def try_traffic_model(new: Classifier, current: Classifier, database: Database) -> Findings | None:
    """As `try_sensor_model`. It is tried on the rows that the gateway has sampled of the site's traffic."""
    rows = np.ones((64, len(new.columns)), np.float32)
    if (row_s := _cost_s(lambda: new.probabilities(rows)) / len(rows)) > MAX_TRAFFIC_ROW_S:
        raise TooSlowError(f"it is too slow: {row_s * 1000:.0f} ms a row")
    if set(new.columns) <= set(cic.COLUMNS):
        return _try_benchmark_model(new, database)
    history = ordinary_rows(database, hosts.NAME)
    if not set(new.columns) <= set(hosts.COLUMNS) or history is None or len(history) < MIN_TRAFFIC_ROWS:
        return None
    history, attacks = history[-20_000:], np.load(starter_path("traffic").with_name("attack-rows.npy"))
    is_comparable = set(current.columns) <= set(hosts.COLUMNS)
    n_false, n_caught = _n_flagged(new, history), _n_flagged(new, attacks)
    alarms, caught = (
        f"{n_false} of {len(history):,} ordinary rows flagged",
        f"{n_caught} of {len(attacks)} attack rows caught",
    )
    if n_false > 2 * (_n_flagged(current, history) if is_comparable else 0) + len(history) / 1000:
        raise BundleError(f"it floods with alarms: {alarms}")
    if n_caught < BLIND_SHARE * (_n_flagged(current, attacks) if is_comparable else len(attacks)):
        raise BundleError(f"it has gone blind: {caught}")
    return Findings(f"{alarms}; {caught}")


def _try_benchmark_model(new: Classifier, database: Database) -> Findings | None:
    """It raises only notices, and the starter goes on beside it. So it can flood, and cannot leave anyone blind."""
    history = ordinary_rows(database, cic.NAME)
    if history is None or len(history) < MIN_SITE_ROWS:
        return None
    n_false = _n_flagged(new, history, cic.COLUMNS)
    findings = f"{n_false:,} of {len(history):,} ordinary rows flagged"
    return Findings(findings) if n_false <= MAX_FLAGGED_SHARE * len(history) else None


def _n_flagged(model: Classifier, rows: Floats, columns: Sequence[str] = hosts.COLUMNS) -> int:
    scores = model.attack_scores(rows, columns)
    if not np.isfinite(scores).all():
        raise BundleError("some of its scores were not finite")
    return int((scores >= model.threshold).sum())


def _cost_s(work: Callable[[], object]) -> float:
    """In processor time, so that a busy gateway does not make a model look slow."""
    started_s = time.thread_time()
    work()
    return max(time.thread_time() - started_s, 1e-6)
