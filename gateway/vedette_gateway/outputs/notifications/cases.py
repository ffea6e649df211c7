"""What is true now: each incident that is open or has not been told to its end, and the gateway's own messages."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.pipeline.view import NodeView
from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import GATEWAY, Incident, Topic
from vedette_gateway.records.worsening import is_much_worse
from vedette_gateway.store.incidents import StoredIncident
from vedette_gateway.store.messages import Message
from vedette_models.channels import channel

UNTOLD_ENDINGS = ("marked_normal", "superseded")  # the owner's own doing, or no news


class Case(NamedTuple):
    incident: Incident
    is_acknowledged: bool = False
    site_event: int | None = None
    is_muted: bool = False
    has_outgrown_mute: bool = False  # it is still open, and worse than when it was muted
    doubt: str | None = None  # why its end is no all-clear
    message: Message | None = None  # if it stands for one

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
    for stored in stored_incidents:
        incident = stored.incident
        doubt = None
        if incident.closed is not None and incident.ending == "recovered":
            info = pipeline.nodes.get(incident.node)
            if info and not info.retired:
                doubt = _doubt(incident, view(incident.node))
            if is_store_failing:  # after a crash, the gateway would not know that it had said so
                doubt = doubt or "the gateway cannot store readings"
        mute = mutes.get(incident.topic)
        is_own_mute = mute is not None and mute.incident.id == incident.id
        cases.append(
            Case(
                incident,
                is_acknowledged=stored.acknowledged,
                site_event=stored.site_event,
                is_muted=mute is not None and (is_own_mute or not _is_clearly_worse(incident, mute.incident)),
                has_outgrown_mute=is_own_mute and incident.closed is None and incident.level > stored.muted_level,
                doubt=doubt,
            )
        )
    return cases


def message_case(message: Message) -> Case:
    """An alarm that has no length."""
    incident = Incident(GATEWAY, "device", message.time, Verbatim(text=message.text), subject=message.text)
    return Case(incident.closed_at(message.time, "noted"), message=message)


def _doubt(ended: Incident, node: NodeView) -> str | None:
    if ended.kind not in ("limit", "anomaly", "sensor_fault", "silent"):
        return None
    if not node.is_heard:
        return "the node is not being heard"
    is_of_whole_node = ended.kind == "silent"
    for name in sorted(node.beyond | node.unheard):
        if is_of_whole_node or name in ended.channels:
            trouble = "not being heard" if name in node.unheard else "beyond its limit"
            return f"{channel(name).label.lower()} is {trouble}"
    for other in node.open_incidents:
        shares_channel = is_of_whole_node or not set(other.channels).isdisjoint(ended.channels)
        if other.severity == "alarm" and other.kind in ("limit", "sensor_fault") and shares_channel:
            return "another alarm of this node is open"
    return None


def _is_clearly_worse(incident: Incident, muted: Incident) -> bool:
    if muted.severity == "notice":
        return incident.severity == "alarm"
    if incident.excess is None or incident.peak is None or muted.excess is None:
        return not set(incident.channels) <= set(muted.channels) and incident.kind == "sensor_fault"
    is_other_trouble = incident.channels[0] != muted.channels[0] or incident.excess * muted.excess < 0
    return is_other_trouble or is_much_worse(incident.channels[0], muted.excess, incident.excess, incident.peak)
