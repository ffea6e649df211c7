"""One trouble as one story: a node's anomaly, its limit's alarm, its door and its plug."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from vedette_gateway.records.evidence import LevelChange, LimitPassed, Standstill
from vedette_gateway.records.incident import Incident
from vedette_gateway.settings.schema import Settings
from vedette_gateway.times import duration
from vedette_gateway.wording.anomalies import describe_forecast
from vedette_gateway.wording.limits import is_unheard
from vedette_gateway.wording.summaries import summary
from vedette_gateway.wording.units import Units
from vedette_models.channels import channel

PLUG_CHANNELS = ("power", "current")
OPENINGS = ("shut", "open")  # the states of a door or a window


class Story(NamedTuple):
    incidents: list[Incident]  # the lead first


def stories(incidents: Iterable[Incident], settings: Settings) -> list[Story]:
    """In the order of their first incidents. One that is closed stands by itself."""
    incidents = list(incidents)
    with_warmth = {incident.node for incident in incidents if _subject(incident) == "climate"}
    by_trouble = defaultdict(list)
    for incident in incidents:
        is_companion = incident.node in with_warmth and _is_companion(incident)
        subject = "climate" if is_companion else _subject(incident)
        by_trouble[(incident.node, subject) if subject else incident.key].append(incident)
    return [Story(sorted(members, key=_rank)) for members in by_trouble.values()]


def tell(story: Story, settings: Settings, units: Units) -> str:
    """Without the node's name."""
    lead, *others = story.incidents
    sentences = [summary(lead, units)]
    changes = [other for other in others if isinstance(other.evidence, LevelChange) and _is_same_move(lead, other)]
    if changes:
        sentences = _of_limit_and_anomaly(lead, changes[0], units)
        others.remove(changes[0])
    is_of_warmth = _subject(lead) == "climate"
    sentences += [(is_of_warmth and _of_companion(other, lead, units)) or summary(other, units) for other in others]
    return ". ".join(sentences)


def _subject(incident: Incident) -> str | None:
    if incident.closed is not None or incident.kind not in ("anomaly", "limit") or not incident.channels:
        return None
    return channel(incident.channels[0]).group


def _is_companion(incident: Incident) -> bool:
    if not _subject(incident):
        return incident.kind == "silent" and incident.closed is None
    return incident.channels[0] in (*PLUG_CHANNELS, "compressor") or channel(incident.channels[0]).states == OPENINGS


def _rank(incident: Incident) -> tuple[bool, bool, bool, float]:
    is_limit = incident.kind == "limit"
    is_temperature = incident.channels[:1] == ("temperature",)
    return _is_companion(incident), not is_limit, not is_temperature, abs(incident.excess or 0)


def _is_same_move(limit: Incident, anomaly: Incident) -> bool:
    is_alike = limit.channels[:1] == anomaly.channels[:1] and (limit.excess or 0) * (anomaly.excess or 0) > 0
    passed = limit.evidence
    return is_alike and isinstance(passed, LimitPassed) and passed.back_at is None and not is_unheard(passed)


def _of_limit_and_anomaly(limit: Incident, anomaly: Incident, units: Units) -> list[str]:
    passed, change = limit.evidence, anomaly.evidence
    assert isinstance(passed, LimitPassed)
    assert isinstance(change, LevelChange)
    name = passed.channel
    now_ms = passed.value_at or limit.opened
    value = units.level(name, passed.value)
    text = f"{channel(name).label} is at {value}"
    if change.expected is not None:  # as it opened, since a young node's model soon gets used to a fault
        text += f", where {units.level(name, change.expected)} was expected"
    if limit.peak is not None and units.level(name, limit.peak) != value:
        text += f"; at worst {units.level(name, limit.peak)}"
    verbs = ("warming", "cooling") if channel(name).unit == "°C" else ("rising", "falling")
    began = f"It began {verbs[passed.side == 'below']} at {units.clock(min(anomaly.began, passed.began), now_ms)}"
    sentences = [
        text,
        f"{began}, and passed its limit of {units.bound(name, passed.bound)} at {units.clock(passed.began, now_ms)}",
    ]
    if change.course and change.course.forecast:  # of a further limit
        sentences.append(describe_forecast(name, change.course.forecast, units))
    return sentences


def _of_companion(incident: Incident, lead: Incident, units: Units) -> str | None:
    evidence = incident.evidence
    name = incident.channels[0] if incident.channels else ""
    if isinstance(evidence, LimitPassed) and evidence.back_at is None and not is_unheard(evidence):
        since = units.clock(evidence.began, lead.opened)
        if channel(name).states == OPENINGS and evidence.value == 1:
            return f"Its {channel(name).label.lower()} has been open since {since}"
        if name in PLUG_CHANNELS and evidence.side == "below":
            return f"Its plug has drawn under {units.bound(name, evidence.bound)} since {since}"
    if isinstance(evidence, Standstill) and name in PLUG_CHANNELS:
        drawn = f"a steady {units.level(name, evidence.value)}" if evidence.value else "no power"
        return f"Its plug has drawn {drawn} for {duration(evidence.still_ms)}"
    return None
