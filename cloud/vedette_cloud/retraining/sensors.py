"""Retraining the room model, and judging it on each node's latest days as the gateway's trial will."""

from dataclasses import replace
from math import ceil

import msgspec
import numpy as np

from vedette_cloud.retraining.history import History
from vedette_cloud.retraining.task import SensorVerdict, Task
from vedette_gateway.updates.backtest import JUDGED_MIN, MAX_NODES, NodeHistory, backtest, latest_days
from vedette_models.bundles.file import Bundle, load_bundle, starter_path
from vedette_models.errors import DataError
from vedette_models.rooms.recording import Recording
from vedette_models.rooms.waves import DAY
from vedette_models.sensor_model import SensorModel, Thresholds

MIN_DAYS = 7
MIN_TRAINING_MINUTES = 2 * DAY
MIN_FAULTS = 10
N_SIMULATED_ROOMS = 20  # so that it forgets no other kind of place
N_UPDATES = 600
N_EARLIER_HARMS = 60
TRAINED = "a network that was trained on this site"
# The same rungs each time, so that retraining week after week cannot creep up. The alarm's threshold never moves.
NOTICE_THRESHOLDS = (Thresholds().notice, 1.8, 2.2)
RARE_NOTICES = 1 / 13  # a node-week


def check_enough(task: Task) -> None:
    longest = max(map(_days_with_values, task.history.rooms.values()), default=0)
    if longest < MIN_DAYS:
        raise DataError(
            f"too little data: the longest history is {longest:.1f} days without alarms, and {MIN_DAYS} are needed"
        )
    if not latest_days(task.history.rooms):
        raise DataError("too little data: no node has reported enough in its last two weeks to judge a model by")


def train_challenger(task: Task) -> Bundle:
    from vedette_cloud.training.restadm.network import Plan, train_network

    architecture = task.current.manifest.architecture
    plan = Plan(
        preset="paper" if architecture["rbf_path"] == "replace" else "edge",
        rbf_after=architecture["rbf_after"],
        n_rooms=max(4, int(N_SIMULATED_ROOMS * task.effort)),
        n_updates=max(10, int(N_UPDATES * task.effort)),
        seed=task.seed,
        start_from=task.current,
    )
    earlier = _earlier_days(task.history)
    return _with_notice(train_network(plan, list(earlier.values())), _notice_threshold(earlier))


def compare(task: Task, challenger: Bundle) -> SensorVerdict:
    """The first that is better, from the highest threshold down: the trained network, and then the current one."""
    current_model = SensorModel(task.current)
    latest = latest_days(task.history.rooms)
    earlier = _as_histories(_earlier_days(task.history))
    current = backtest(current_model, latest)
    n_faults = current.n_harms + current.n_others
    if n_faults < MIN_FAULTS:
        raise DataError(f"too little data: the latest days have room for only {n_faults} faults to judge by")
    n_earlier_harms = ceil(N_EARLIER_HARMS * min(task.effort, 1))
    current_earlier = backtest(current_model, earlier, n_earlier_harms) if earlier else current
    basis = f"the latest {current.node_weeks * 7:.1f} node-days, and {n_faults} faults added to them"

    def judge(bundle: Bundle, what: str) -> SensorVerdict:
        model = SensorModel(bundle)
        new = backtest(model, latest)
        notes = [f"The new model has {what}. It raises a notice from an oddness of {model.thresholds.notice:.2f}."]
        judgements = {new.against(current)}
        if earlier and judgements != {"worse"}:  # two quiet weeks may hold no incident at all
            new_earlier = backtest(model, earlier, n_earlier_harms)
            judgements.add(new_earlier.against(current_earlier))
            notes.append(f"On the earlier days, which it learned from: {new_earlier.describe(current_earlier)}.")
        is_better = "better" in judgements and "worse" not in judgements
        return SensorVerdict(bundle, current, new, is_better, basis, task.current.id, notes)

    highest = SensorModel(challenger).thresholds.notice
    verdict = first = judge(challenger, TRAINED)
    for notice in sorted({highest, *(rung for rung in NOTICE_THRESHOLDS if rung < highest)}, reverse=True):
        if not verdict.is_better and notice < highest:
            verdict = judge(_with_notice(challenger, notice), TRAINED)
        if not verdict.is_better and notice != current_model.thresholds.notice:
            verdict = judge(_with_notice(task.current, notice), "the current network")
    return verdict if verdict.is_better else first


def _notice_threshold(rooms: dict[str, Recording]) -> float:
    """The lowest at which notices are rare here. The starter finds it, since it has not learned these very days."""
    starter = load_bundle(starter_path("sensors"))
    if not rooms:
        return NOTICE_THRESHOLDS[0]
    for notice in NOTICE_THRESHOLDS[:-1]:
        measure = backtest(SensorModel(_with_notice(starter, notice)), _as_histories(rooms), n_harms=0)
        if measure.n_incidents - measure.n_alarms <= RARE_NOTICES * measure.node_weeks:
            return notice
    return NOTICE_THRESHOLDS[-1]


def _with_notice(bundle: Bundle, notice: float) -> Bundle:
    calibration = bundle.manifest.calibration | {"notice": notice}
    return replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, calibration=calibration))


def _as_histories(rooms: dict[str, Recording]) -> dict[str, NodeHistory]:
    return {node: NodeHistory(recording) for node, recording in sorted(rooms.items())[:MAX_NODES]}


def _earlier_days(history: History) -> dict[str, Recording]:
    """Each node's days before those that the models are judged on."""
    judged = latest_days(history.rooms)
    earlier = {}
    for node, recording in history.rooms.items():
        n_minutes = recording.n_minutes - min(JUDGED_MIN, recording.n_minutes // 2)
        if node in judged:
            recent, counted_from = judged[node]
            n_minutes = recent.first_minute + counted_from - recording.first_minute
        if n_minutes >= MIN_TRAINING_MINUTES:
            earlier[node] = recording.part(0, n_minutes)
    return earlier


def _days_with_values(recording: Recording) -> float:
    """By whole hours, since a node's period may be longer than a minute."""
    return len(np.unique(np.flatnonzero(recording.has_value) // 60)) / 24
