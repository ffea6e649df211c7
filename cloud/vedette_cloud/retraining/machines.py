"""Learning a site's machines anew from their own history, and judging that on their latest rows."""

from collections.abc import Sequence
from math import ceil, isnan

import numpy as np

from vedette_cloud.retraining.task import HELD_OUT_SHARE, SensorVerdict, Task
from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.replay import replay_readings
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Settings
from vedette_gateway.times import DAY_MS
from vedette_gateway.updates.backtest import FAULT_SEED, N_HARMS
from vedette_gateway.updates.measure import Measure
from vedette_models.arrays import Doubles, Ints
from vedette_models.bundles.file import Bundle
from vedette_models.errors import DataError
from vedette_models.sensor_model import SensorModel
from vedette_models.tables.learning import filled
from vedette_models.tables.model import MachineModel, Rows, check_size, learn_machines
from vedette_models.tables.relations import learn_relations

MIN_ROWS = 800
MAX_JUDGED_ROWS = 10_000  # of each machine
MAX_JUDGED_MACHINES = 10
FAULT_ROWS = 60
CALM_ROWS = 100  # before an added fault
HARM_SPANS = (1.5, 3)  # of its column's range, so that it leaves that range wherever it starts
LESSER_SPANS = (0.3, 1.5)


def check_enough(task: Task) -> None:
    """A machine with too few rows would lose its own memory to another's."""
    for node, rows in task.history.machines.items():
        if (n_rows := len(rows.values)) < MIN_ROWS:
            raise DataError(f"too little data: {node} has {n_rows} rows without alarms, and {MIN_ROWS} are needed")
    check_size(task.history.machines, MachineModel(task.current).features.channels)


def train_challenger(task: Task) -> Bundle:
    """It keeps the current network."""
    features = MachineModel(task.current).features
    earlier = {node: _split(rows)[0] for node, rows in task.history.machines.items()}
    return learn_machines(task.current, earlier, features.channels, features.period_ms)


def compare(task: Task, challenger: Bundle) -> SensorVerdict:
    machines = {node: _split(rows) for node, rows in sorted(task.history.machines.items())[:MAX_JUDGED_MACHINES]}
    current, new = (_measure(SensorModel(bundle), machines) for bundle in (task.current, challenger))
    n_rows = sum(len(latest.values) for _, latest in machines.values())
    basis = (
        f"the latest {n_rows:,} rows of {', '.join(machines)}, and {new.n_harms + new.n_others} faults added to them"
    )
    return SensorVerdict(challenger, current, new, new.against(current) == "better", basis, task.current.id, [])


def _split(rows: Rows) -> tuple[Rows, Rows]:
    """The earlier rows, and the latest."""
    assert rows.times_ms is not None
    first = len(rows.values) - min(int(HELD_OUT_SHARE * len(rows.values)), MAX_JUDGED_ROWS)
    return Rows(rows.values[:first], rows.times_ms[:first]), Rows(rows.values[first:], rows.times_ms[first:])


def _measure(model: SensorModel, machines: dict[str, tuple[Rows, Rows]]) -> Measure:
    """Each added fault shifts one column, and must be named. All models meet the same ones."""
    rng = np.random.default_rng(FAULT_SEED)
    channels = model.machines[-1].features.channels
    untouched: list[Incident] = []
    harms: list[bool] = []  # whether each was caught
    others: list[bool] = []
    total_ms = 0
    for node, (earlier, (values, times_ms)) in machines.items():
        assert times_ms is not None
        untouched += _anomalies(model, node, channels, values, times_ms)
        total_ms += int(times_ms[-1] - times_ms[0])
        spans = learn_relations(filled(earlier.values)).spans
        for is_harm in [True, False] * ceil(N_HARMS / len(machines)):
            start = int(rng.integers(len(values) - CALM_ROWS - FAULT_ROWS))
            rows = slice(start, start + CALM_ROWS + FAULT_ROWS)
            column = int(rng.choice(np.flatnonzero(np.isfinite(values[rows]).any(axis=0))))
            faulty = values[rows].copy()
            size = rng.uniform(*(HARM_SPANS if is_harm else LESSER_SPANS))
            faulty[CALM_ROWS:, column] += spans[column] * size * rng.choice([-1, 1])
            raised = _anomalies(model, node, channels, faulty, times_ms[rows])
            severities = [incident.severity for incident in raised if channels[column] in incident.channels]
            if is_harm:
                harms.append("alarm" in severities)
            else:
                others.append(bool(severities))
    return Measure(
        node_weeks=total_ms / (7 * DAY_MS),
        n_alarms=sum(incident.severity == "alarm" for incident in untouched),
        n_incidents=len(untouched),
        share_in_alarm=0,  # only the trial of a room model asks
        n_harms=len(harms),
        n_harms_caught=sum(harms),
        n_others=len(others),
        n_others_caught=sum(others),
        n_not_finite=0,
    )


def _anomalies(
    model: SensorModel, node: str, channels: Sequence[str], values: Doubles, times_ms: Ints
) -> list[Incident]:
    readings = [
        Reading(node, time_ms, {name: value for name, value in zip(channels, row, strict=True) if not isnan(value)})
        for time_ms, row in zip(times_ms.tolist(), values.tolist(), strict=True)
    ]
    incidents = replay_readings(Detector(model, Settings()), [readings])
    return [incident for incident in incidents if incident.kind == "anomaly"]
