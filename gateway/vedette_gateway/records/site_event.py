"""Which alarms of one site event stand for each other."""

from collections.abc import Iterable

from vedette_gateway.records.incident import Incident
from vedette_gateway.records.worsening import is_much_worse

COLD_STORE_BELOW_C = 8


def is_cold_store(incident: Incident) -> bool:
    if incident.peak is None or incident.excess is None or incident.channels[0] != "temperature":
        return False
    return incident.excess > 0 and incident.peak - incident.excess < COLD_STORE_BELOW_C


def is_told_with_others(incident: Incident) -> bool:
    """Only a room's anomaly is. A limit, a cold store or a silent node may be failing for a reason of its own."""
    return incident.kind == "anomaly" and not is_cold_store(incident)


def outdoes(incident: Incident, others: Iterable[Incident]) -> bool:
    return is_much_worse(incident.channels[0], largest_excess(others), incident.excess or 0, incident.peak or 0)


def largest_excess(members: Iterable[Incident]) -> float:
    return max((abs(member.excess or 0) for member in members), default=0)
