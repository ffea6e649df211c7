"""What is true now: each incident that is open or has not been told to its end, and the gateway's own messages."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.pipeline.view import NodeView
from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import GATEWAY, Incident, Key, Topic
from vedette_gateway.records.worsening import is_much_worse
from vedette_gateway.store.database import LAST_ID
from vedette_gateway.store.incidents import StoredIncident
from vedette_gateway.store.messages import Message
from vedette_models.channels import channel

UNTOLD_ENDINGS = ("marked_normal", "unmarked", "superseded")  # the owner's own doing, or no news
KINDS_OF_CHANNELS = ("limit", "anomaly", "sensor_fault", "silent")


class Case(NamedTuple):
    incident: Incident
    is_acknowledged: bool = False
    site_event: int | None = None
    is_muted: bool = False
    has_outgrown_mute: bool = False  # it is still open, and worse than when it was muted
    doubt: str | None = None  # why its end is no all-clear
    is_doubt_final: bool = False  # no reading will lift it
    outlasted_by: Key | None = None  # the alarm that the doubt rests on, which must stay a case for as long
    message: Message | None = None  # if it stands for one

    @property
    def awaits_proof(self) -> bool:
        """It has ended, and will be said to be over once the doubt is lifted."""
        return bool(self.doubt) and not self.is_doubt_final and self.incident.kind in ("limit", "anomaly")

    @property
    def is_open(self) -> bool:
        return self.incident.closed is None

    @property
    def has_untold_ending(self) -> bool:
        return not self.is_open and self.incident.ending in UNTOLD_ENDINGS


def current_cases(pipeline: Pipeline, mutes: Mapping[Topic, StoredIncident], is_store_failing: bool) -> list[Case]:
    stored_incidents, messages = pipeline.to_tell()
    view = cache(pipeline.view)
    cases = [message_case(message) for message in messages]
    unproven = [stored.incident for stored in stored_incidents if _has_ended_unproven(stored.incident)]
    for stored in stored_incidents:
        incident = stored.incident
        mute = mutes.get(incident.topic)
        is_own_mute = mute is not None and mute.incident.id == incident.id
        case = Case(
            incident,
            is_acknowledged=stored.acknowledged,
            site_event=stored.site_event,
            is_muted=mute is not None and (is_own_mute or not _is_clearly_worse(incident, mute.incident)),
            has_outgrown_mute=is_own_mute and incident.closed is None and incident.level > stored.muted_level,
        )
        if not case.is_open and incident.ending == "recovered":
            info = pipeline.nodes.get(incident.node)
            if info and incident.kind in KINDS_OF_CHANNELS:
                case = _with_doubt(case, None if info.retired else view(incident.node), unproven)
            if is_store_failing and not case.doubt:  # after a crash, the gateway would not know that it had said so
                case = case._replace(doubt="the gateway cannot store readings")
        cases.append(case)
    return cases


def message_case(message: Message) -> Case:
    """An alarm that has no length."""
    incident = Incident(GATEWAY, "device", message.time, Verbatim(text=message.text), subject=message.text)
    return Case(incident.closed_at(message.time, "noted"), message=message)


def _with_doubt(case: Case, node: NodeView | None, unproven: list[Incident]) -> Case:
    """The last word on a channel is that of its latest alarm."""
    if node is None:
        return case._replace(doubt="the node has been removed", is_doubt_final=True)
    for other in unproven:
        if _bears_on(other, case.incident) and _has_outlasted(other, case.incident):
            doubt = "a later alarm ended with no recovery seen"
            return case._replace(doubt=doubt, is_doubt_final=True, outlasted_by=other.key)
    return case._replace(doubt=_doubt(case.incident, node))


def _doubt(ended: Incident, node: NodeView) -> str | None:
    if not node.is_heard:
        return "the node's present readings have not come"
    for name in sorted(node.beyond | node.unheard):
        if ended.kind == "silent" or name in ended.channels:
            trouble = "not being heard" if name in node.unheard else "beyond its limit"
            return f"{channel(name).label.lower()} is {trouble}"
    if any(_bears_on(other, ended) for other in node.open_incidents):
        return "another alarm of this node is open"
    return None


def _has_ended_unproven(incident: Incident) -> bool:
    return incident.closed is not None and incident.ending not in ("recovered", *UNTOLD_ENDINGS)


def _bears_on(other: Incident, ended: Incident) -> bool:
    is_alarm = other.severity == "alarm" and other.kind in ("limit", "sensor_fault", ended.kind)
    shares_channel = ended.kind == "silent" or not set(other.channels).isdisjoint(ended.channels)
    return is_alarm and other.node == ended.node and shares_channel


def _has_outlasted(other: Incident, ended: Incident) -> bool:
    """The numbers show it too, since the clock may have been set back in between."""
    is_newer = 0 < ended.id < (other.id or LAST_ID)
    return is_newer or (other.closed or 0) >= (ended.closed or 0)


def _is_clearly_worse(incident: Incident, muted: Incident) -> bool:
    if muted.severity == "notice":
        return incident.severity == "alarm"
    if incident.excess is None or incident.peak is None or muted.excess is None:
        return not set(incident.channels) <= set(muted.channels) and incident.kind == "sensor_fault"
    is_other_trouble = incident.channels[0] != muted.channels[0] or incident.excess * muted.excess < 0
    return is_other_trouble or is_much_worse(incident.channels[0], muted.excess, incident.excess, incident.peak)
