"""From packets to a model's `intrusion` incidents, which do not depend on how the packets are batched."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vedette_gateway.records.evidence import Attack, Party
from vedette_gateway.records.incident import Incident, IncidentSource, Severity
from vedette_gateway.records.patterns import AttackPattern
from vedette_gateway.traffic.findings import MAX_OPEN, QUIET_S
from vedette_models.arrays import Doubles, Floats
from vedette_models.bundles.file import Bundle
from vedette_models.errors import BundleError
from vedette_models.traffic import cic, hosts
from vedette_models.traffic.classifier import Classifier
from vedette_models.traffic.columns import Column, run_starts
from vedette_models.traffic.packets import Packets, address_text
from vedette_models.traffic.rows import FeatureSet, Rows

N_REASONS = 3
# Name -> the code, and how many attack rows in a row it takes. Ten frames alone say too little.
FEATURE_SETS: dict[str, tuple[Callable[[], FeatureSet], int]] = {
    hosts.NAME: (hosts.HostFeatures, 1),
    cic.NAME: (cic.CicFeatures, 10),
}


class Scored(NamedTuple):
    """The rows of the last call. They hold counts and addresses, and no payload."""

    rows: Rows
    scores: Doubles  # the probability of attack


@dataclass
class _OpenAttack:
    incident: Incident
    culprit: str | None  # unless there are many
    last_seen: float
    decided: float


class Watcher:
    """In `shadow` it scores and counts, and reports nothing."""

    def __init__(self, bundle: Bundle, *, shadow: bool = False) -> None:
        self.model_id = bundle.id
        self.model = Classifier(bundle)
        self.shadow = shadow
        self.feature_set = bundle.manifest.feature_set
        if self.feature_set not in FEATURE_SETS:
            raise BundleError(
                f"the bundle reads {self.feature_set} columns, and packets give only {' and '.join(FEATURE_SETS)}"
            )
        self.threshold = self.model.threshold
        # A model of a benchmark's columns has learned another network, and is not worth waking anyone for.
        self.severity: Severity = "alarm" if self.feature_set == hosts.NAME else "notice"
        build, self._streak_needed = FEATURE_SETS[self.feature_set]
        self._features = build()
        self._positions = self.model.positions(self._features.columns)
        self._open: dict[str, _OpenAttack] = {}
        self._streak = 0
        self._now = 0.0
        self._scored: list[Scored] = []
        self.n_packets = self.n_rows = self.n_incidents = 0

    @property
    def latest(self) -> Scored:
        nothing = Scored(Rows.none(len(self._features.columns)), np.zeros(0))
        rows, scores = zip(nothing, *self._scored, strict=True)
        return Scored(Rows.join(rows), np.concatenate(scores))

    @property
    def n_skipped(self) -> int:
        """Packets that came when their window was full."""
        return self._features.n_skipped

    def open_incidents(self) -> list[Incident]:
        return [] if self.shadow else [attack.incident for attack in self._open.values()]

    def feed(self, packets: Packets, now: float | None = None) -> list[Incident]:
        """Returns the incidents opened and closed. With no packets, `now` in Unix seconds moves time on."""
        self.n_packets += len(packets)
        self._scored.clear()
        changes = []
        start = 0
        for end in np.flatnonzero(np.diff(packets.time, prepend=self._now) < -hosts.MAX_LAG_S).tolist():
            # The clock was set back, so what follows is a recording of its own.
            changes += self._advance(packets[start:end], None)
            changes += self._judge(self._features.finish(), ended=True) + self._close(np.inf)
            start = end
        changes += self._advance(packets[start:], now)
        return [] if self.shadow else changes

    def finish(self, *, close: bool = False) -> list[Incident]:
        """Judges the windows still open, when no more packets will come. `close` also ends every incident."""
        self._scored.clear()
        changes = self._judge(self._features.finish(), ended=True) + (self._close(np.inf) if close else [])
        return [] if self.shadow else changes

    def _advance(self, packets: Packets, now: float | None) -> list[Incident]:
        if len(packets):
            self._now = now = float(packets.time[-1])
        return [] if now is None else self._judge(self._features.feed(packets, now)) + self._close(now)

    def _judge(self, rows: Rows, ended: bool = False) -> list[Incident]:
        if not len(rows):
            return []
        values = rows.values[:, self._positions]
        probabilities = self.model.probabilities(values)
        scores = 1 - probabilities[:, self.model.benign]
        self._scored.append(Scored(rows, scores))
        self.n_rows += len(rows)
        probabilities[:, self.model.benign] = -1
        changes = []
        flagged = self._persistent(scores >= self.threshold)
        for index in flagged[np.lexsort((~rows.outgoing[flagged], rows.time[flagged]))].tolist():  # sweeps first
            host = address_text(rows.host[index])
            only_peer = address_text(rows.peer[index]) if rows.n_peers[index] == 1 else None
            culprit = host if rows.outgoing[index] else only_peer
            decided = float(rows.time[index])
            last_seen = float(rows.last_seen[index])
            changes += self._close(decided)
            if known := self._related(host, culprit):
                known.last_seen = max(known.last_seen, last_seen)
                known.decided = decided
                continue
            kind = int(probabilities[index].argmax())
            reasons = self._reasons(values[index], kind)
            attack = _attack(self.model.classes[kind], rows[index : index + 1], reasons)
            opened_s = min(self._now, decided) if ended else decided
            pattern = AttackPattern(attack.name.lower(), attack.peer, attack.is_outgoing)
            source = IncidentSource("host", host)
            opened_ms = round(opened_s * 1000)
            subject = "" if self.severity == "alarm" else self.feature_set
            incident = Incident(
                source, "intrusion", opened_ms, attack, tuple(reasons), subject, self.severity, pattern=pattern
            )
            self._open[host] = _OpenAttack(incident, culprit, last_seen, decided)
            self.n_incidents += 1
            changes.append(incident)
        return changes

    def _persistent(self, attack: Column) -> Column:
        """The indexes of rows that end a long enough run of attack rows."""
        starts = run_starts(attack)
        run = np.cumsum(starts) - 1
        place_in_run = np.arange(len(attack)) - np.flatnonzero(starts)[run] + 1
        carried_over = np.where(run == 0, self._streak, 0)
        streaks = np.where(attack, place_in_run + carried_over, 0)
        self._streak = int(streaks[-1])
        return np.flatnonzero(streaks >= self._streak_needed)

    def _related(self, host: str, culprit: str | None) -> _OpenAttack | None:
        """One attacker's work, or all that befalls one host, is one incident."""
        if host in self._open:
            return self._open[host]
        if len(self._open) >= (MAX_OPEN if self.feature_set == hosts.NAME else 1):  # CIC rows mix the hosts
            return next(reversed(self._open.values()))
        by_same = (attack for attack in self._open.values() if attack.culprit and attack.culprit in (host, culprit))
        return next(by_same, None)

    def _close(self, now: float) -> list[Incident]:
        # The distance either way, since the clock may have been set back.
        over = [host for host, attack in self._open.items() if abs(now - attack.decided) > QUIET_S]
        ended = [self._open.pop(host) for host in over]
        return [attack.incident.closed_at(round(attack.last_seen * 1000)) for attack in ended]

    def _reasons(self, row: Floats, kind: int) -> dict[str, float]:
        names = self.model.columns
        values = row.tolist()
        columns = list(range(len(names)))
        if self.feature_set == hosts.NAME:
            columns = [n for n in columns if hosts.MEANINGS[names[n]] and values[n] >= hosts.MIN_EXCHANGES]
        order = np.argsort(-self.model.contributions(row, kind, columns))[:N_REASONS]
        return {names[columns[place]]: values[columns[place]] for place in order}


def _attack(name: str, row: Rows, reasons: dict[str, float]) -> Attack:
    is_host_row = row.values.shape[1] == len(hosts.COLUMNS)
    host = address_text(row.host[0])
    peer = address_text(row.peer[0])
    return Attack(
        name=name,
        host=host,
        peer=peer,
        host_device=Party(host),
        peer_device=Party(peer),
        n_other_peers=int(row.n_peers[0]) - 1,
        is_outgoing=bool(row.outgoing[0]),
        counts=tuple(reasons.items()),
        window_s=float(row.values[0, hosts.COLUMNS.index("window")]) if is_host_row else None,
    )
