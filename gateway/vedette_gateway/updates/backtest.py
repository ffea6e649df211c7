"""Measures a room model on a site's own history: the anomalies that it raises, and the added faults that it catches."""

from collections.abc import Iterator, Mapping
from math import isnan
from typing import NamedTuple

import numpy as np

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.replay import replay_readings
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Settings
from vedette_gateway.times import MINUTE_MS
from vedette_gateway.updates.measure import Measure
from vedette_models.channels import channel
from vedette_models.rooms.disturb import disturb
from vedette_models.rooms.recording import Recording
from vedette_models.rooms.waves import DAY
from vedette_models.sensor_model import SensorModel

MAX_NODES = 10
JUDGED_MIN = 14 * DAY
WARM_UP_MIN = 14 * DAY  # before those, for the detector to learn the node
HISTORY_DAYS = (JUDGED_MIN + WARM_UP_MIN) // DAY + 1
MIN_JUDGED_HOURS = 6
N_HARMS = 20
CLEAR_HARM = 2  # times the least size that deserves an alarm; a smaller fault may do with a notice
PAUSE_MIN = 900  # between added faults
GRACE_MIN = 10  # a knock is over before its step is scored
MAX_ROUNDS = 8
FAULT_SEED = 0x5EED
MINUTES_AT_ONCE = 4 * DAY


class NodeHistory(NamedTuple):
    recording: Recording
    counted_from: int = 0  # minutes before this only calibrate the node

    @property
    def start_ms(self) -> int:
        return (self.recording.first_minute + self.counted_from) * MINUTE_MS

    @property
    def end_ms(self) -> int:
        return (self.recording.first_minute + self.recording.n_minutes) * MINUTE_MS


class _Fault(NamedTuple):
    node: str
    group: str
    start_ms: int
    end_ms: int
    is_harm: bool

    def is_caught_by(self, incident: Incident) -> bool:
        if (incident.node, incident.subject) != (self.node, self.group):
            return False
        times_ms = [incident.alarm_since] if self.is_harm else [incident.opened, incident.alarm_since]
        return any(time_ms and self.start_ms <= time_ms <= self.end_ms for time_ms in times_ms)


def latest_days(recordings: Mapping[str, Recording]) -> dict[str, NodeHistory]:
    """What a model is judged on. The job and the gateway find the same days in the same readings."""
    histories = {}
    for node, recording in sorted(recordings.items())[:MAX_NODES]:
        hours = np.unique(np.flatnonzero(recording.has_value) // 60)
        if len(hours) < MIN_JUDGED_HOURS:
            continue
        # A few stray readings after a long absence are not its latest days.
        n_minutes = min(recording.n_minutes, 60 * int(hours[-MIN_JUDGED_HOURS]) + DAY)
        if n_minutes > 2 * JUDGED_MIN:  # whole days, which an hour's more readings do not change
            n_minutes -= (recording.first_minute + n_minutes) % DAY
        recent = recording.part(max(n_minutes - JUDGED_MIN - WARM_UP_MIN, 0), n_minutes)
        counted_from = max(recent.n_minutes - JUDGED_MIN, recent.n_minutes // 2)
        has_value = recent.has_value[counted_from:]
        if recent.scored_channels() and len(np.unique(np.flatnonzero(has_value) // 60)) >= MIN_JUDGED_HOURS:
            histories[node] = NodeHistory(recent, counted_from)
    return histories


def backtest(model: SensorModel, histories: Mapping[str, NodeHistory], n_harms: int = N_HARMS) -> Measure:
    """The faults depend on the history alone, so two models meet the same ones."""
    untouched, n_not_finite = _anomalies(model, {node: history.recording for node, history in histories.items()})
    counted = [incident for incident in untouched if incident.opened >= histories[incident.node].start_ms]
    alarms = [incident for incident in counted if incident.severity == "alarm"]
    open_ms = sum((alarm.closed or histories[alarm.node].end_ms) - (alarm.alarm_since or 0) for alarm in alarms)
    total_ms = sum(history.end_ms - history.start_ms for history in histories.values())

    raised_anyway = {(incident.key, incident.escalated) for incident in untouched}
    harms: list[bool] = []  # whether each was caught
    others: list[bool] = []
    for number in range(MAX_ROUNDS):
        if len(harms) >= n_harms:
            break
        recordings, faults = _add_faults(np.random.default_rng([FAULT_SEED, number]), histories)
        raised, n_not_finite_now = _anomalies(model, recordings)
        n_not_finite += n_not_finite_now
        caused = [incident for incident in raised if (incident.key, incident.escalated) not in raised_anyway]
        for fault in faults:
            (harms if fault.is_harm else others).append(any(map(fault.is_caught_by, caused)))
    return Measure(
        node_weeks=round(total_ms / MINUTE_MS / (7 * DAY), 2),
        n_alarms=len(alarms),
        n_incidents=len(counted),
        share_in_alarm=round(open_ms / max(total_ms, 1), 4),
        n_harms=len(harms),
        n_harms_caught=sum(harms),
        n_others=len(others),
        n_others_caught=sum(others),
        n_not_finite=n_not_finite,
    )


def as_readings(recordings: Mapping[str, Recording]) -> Iterator[list[Reading]]:
    """One for each minute with a value. Each node's are in order."""
    tables = {node: recording.readings(list(recording.room)) for node, recording in recordings.items()}
    for start in range(0, max(recording.n_minutes for recording in recordings.values()), MINUTES_AT_ONCE):
        batch = []
        for node, (minutes, table) in tables.items():
            first_minute, room = recordings[node]
            rows = slice(*np.searchsorted(minutes - first_minute, [start, start + MINUTES_AT_ONCE]))
            for minute, row in zip(minutes[rows].tolist(), table[rows].tolist(), strict=True):
                values = {name: value for name, value in zip(room, row, strict=True) if not isnan(value)}
                batch.append(Reading(node, minute * MINUTE_MS, values))
        yield batch


def _add_faults(
    rng: np.random.Generator, histories: Mapping[str, NodeHistory]
) -> tuple[dict[str, Recording], list[_Fault]]:
    """The faults leave out those that were too small to deserve an incident, or fell into a gap."""
    recordings = {}
    faults = []
    for node, history in histories.items():
        recording, counted_from = history
        changed, disturbances = disturb(rng, recording.part(counted_from).room, PAUSE_MIN)
        room = {name: np.concatenate([recording.room[name][:counted_from], changed[name]]) for name in changed}
        recordings[node] = recording._replace(room=room)
        for disturbance in disturbances:
            has_value = ~np.isnan(changed[disturbance.channel][disturbance.start : disturbance.end])
            if (np.maximum(disturbance.oddness, disturbance.harm)[has_value] >= 1).any():
                start_ms = history.start_ms + disturbance.start * MINUTE_MS
                end_ms = history.start_ms + (disturbance.end + GRACE_MIN) * MINUTE_MS
                is_harm = bool((disturbance.harm[has_value] >= CLEAR_HARM).any())
                faults.append(_Fault(node, channel(disturbance.channel).group, start_ms, end_ms, is_harm))
    return recordings, faults


def _anomalies(model: SensorModel, recordings: Mapping[str, Recording]) -> tuple[list[Incident], int]:
    """Also returns how many scores were not finite."""
    detector = Detector(model, Settings())
    incidents = replay_readings(detector, as_readings(recordings))
    return [incident for incident in incidents if incident.kind == "anomaly"], detector.scorer.n_not_finite
