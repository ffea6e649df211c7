"""Retraining the room model, and judging it on each node's latest days as the gateway's trial will."""

import numpy as np

from vedette_cloud.retraining.history import History
from vedette_cloud.retraining.task import RoomVerdict, Task
from vedette_gateway.updates.backtest import JUDGED_MIN, NodeHistory, backtest, latest_days
from vedette_models.bundles.file import Bundle
from vedette_models.errors import DataError
from vedette_models.rooms.recording import Recording
from vedette_models.rooms.waves import DAY
from vedette_models.sensor_model import SensorModel

MIN_DAYS = 7
MIN_TRAINING_MINUTES = 2 * DAY
MIN_FAULTS = 10
N_SIMULATED_ROOMS = 32  # so that it forgets no other kind of place
N_UPDATES = 1200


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
    return train_network(plan, list(_earlier_days(task.history).values()))


def compare(task: Task, challenger: Bundle) -> RoomVerdict:
    current_model = SensorModel(task.current)
    new_model = SensorModel(challenger)
    histories = latest_days(task.history.rooms)
    current = backtest(current_model, histories)
    new = backtest(new_model, histories)
    n_faults = current.n_harms + current.n_others
    if n_faults < MIN_FAULTS:
        raise DataError(f"too little data: the latest days have room for only {n_faults} faults to judge by")

    judgement = new.against(current)
    is_better = judgement == "better"
    notes = []
    if judgement == "level":  # as when two quiet weeks hold no incident at all
        earlier = {node: NodeHistory(recording) for node, recording in _earlier_days(task.history).items()}
        before, after = (backtest(model, earlier, n_harms=0) for model in (current_model, new_model))
        is_better = after.against(before) == "better"
        notes.append(
            f"The two are level there. In the {before.node_weeks:.0f} node-weeks that it learned from, the new one "
            f"raises {after.n_incidents} incidents, and the current one {before.n_incidents}."
        )
    basis = f"the latest {current.node_weeks * 7:.1f} node-days, and {n_faults} faults added to them"
    return RoomVerdict(current, new, is_better, basis, task.current.id, notes)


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
