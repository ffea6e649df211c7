"""What the checks find, and the incidents that come of it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from vedette_gateway.records.evidence import (
    ChangedHabits,
    Evidence,
    NetworkEvidence,
    NewDevice,
    Party,
    SecondServer,
    with_parties,
)
from vedette_gateway.records.incident import Incident, IncidentSource, Severity
from vedette_gateway.records.patterns import AttackPattern

QUIET_S = 120  # without evidence, before an incident closes; longer than the model's longest window
RETELL_S = 5  # a check need not say more often that something goes on
MAX_OPEN = 32  # of one name; beyond this, further hosts join the newest incident
ACCEPTED_AFTER_S = 6 * 86_400  # a habit that has lasted so long ends by becoming usual


class Finding(NamedTuple):
    time: float
    name: str  # such as "ARP spoofing"
    host: str  # the address that the incident is listed under
    culprit: str
    evidence: NetworkEvidence
    quiet_s: float = QUIET_S


@dataclass(slots=True)
class _Open:
    incident: Incident
    first: Finding
    evidence: NetworkEvidence  # the latest, before its parties were named
    last_s: float
    last_joined_s: float  # when another culprit last joined it


class Ledger:
    """One incident for each name and culprit. Culprits who come in quick succession for one host share it."""

    def __init__(self, identify: Callable[[Party], Party]) -> None:
        self._identify = identify
        self._open: dict[tuple[str, str], _Open] = {}

    def add(self, finding: Finding) -> list[Incident]:
        """Returns the changes."""
        changes = self.close(finding.time)
        if isinstance(finding.evidence, NewDevice) or _is_like_server(finding.evidence):
            return [*changes, self._incident(finding).closed_at(0, "noted")]
        known = self._open.get(_key(finding)) or self._join(finding)
        if known is None:
            incident = self._incident(finding)
            self._open[_key(finding)] = _Open(incident, finding, finding.evidence, finding.time, finding.time)
            return [*changes, incident]
        known.last_s = finding.time
        if (
            known.incident.kind == "device"
            and finding.culprit == known.first.culprit
            and finding.evidence != known.evidence
        ):
            known.evidence = finding.evidence
            latest = self._incident(finding)
            known.incident = replace(known.incident, evidence=latest.evidence, channels=latest.channels)
            changes.append(known.incident)
        return changes

    def close(self, now: float = inf) -> list[Incident]:
        over = [(known.last_s + known.first.quiet_s, key) for key, known in self._open.items()]
        return [_closed(self._open.pop(key)) for end_s, key in sorted(over) if end_s < now]

    def is_open(self, finding: Finding) -> bool:
        return _key(finding) in self._open

    def open_findings(self, now: float) -> list[Finding]:
        """The first finding of each incident that is still open then."""
        return [known.first for known in self._open.values() if now <= known.last_s + known.first.quiet_s]

    def _join(self, finding: Finding) -> _Open | None:
        alike = [known for known in self._open.values() if known.first.name == finding.name]
        for known in alike:
            if known.first.host == finding.host and finding.time - known.last_joined_s <= QUIET_S:
                known.last_joined_s = finding.time
                return known
        return alike[-1] if len(alike) >= MAX_OPEN else None

    def _incident(self, finding: Finding) -> Incident:
        source = IncidentSource("host", finding.host)
        opened_ms = round(finding.time * 1000)
        evidence = with_parties(finding.evidence, self._identify)
        if isinstance(evidence, NewDevice):
            return Incident(source, "device", opened_ms, evidence, (), finding.name, "notice")
        if isinstance(evidence, ChangedHabits):
            changes = {
                "services": evidence.new_services,
                "connections": evidence.connections,
                "bytes": evidence.bytes_sent,
            }
            channels = tuple(name for name, change in changes.items() if change)
            return Incident(source, "device", opened_ms, evidence, channels, finding.name, "notice")
        pattern = AttackPattern(finding.name, finding.culprit, is_outgoing=False)
        severity: Severity = "notice" if _is_like_server(evidence) else "alarm"
        return Incident(source, "intrusion", opened_ms, evidence, (), finding.name, severity, pattern=pattern)


def _is_like_server(evidence: Evidence) -> bool:
    return isinstance(evidence, SecondServer) and evidence.differs_in is None


def _key(finding: Finding) -> tuple[str, str]:
    return finding.name, finding.culprit


def _closed(known: _Open) -> Incident:
    is_accepted = known.incident.kind == "device" and known.last_s - known.first.time >= ACCEPTED_AFTER_S
    return known.incident.closed_at(round(known.last_s * 1000), "accepted" if is_accepted else "recovered")
