"""Each node as it stands: its values with their ages and limits, and whether anything is wrong."""

from collections.abc import Mapping

import msgspec

from vedette_gateway.detection.limits.bounds import bounds_for
from vedette_gateway.detection.scorer import LEARNING_HOURS
from vedette_gateway.detection.silence import UNKNOWN_PERIOD_PATIENCE_S
from vedette_gateway.pipeline.view import NodeView
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.settings.schema import Limit
from vedette_gateway.times import iso
from vedette_gateway.web.backend import Backend
from vedette_gateway.wording.order import label_order

USUAL_CARD_CHANNELS = 4
OVERDUE_PERIODS = 2.5


class ShownLimit(msgspec.Struct):
    side: str
    value: float


class ShownPause(msgspec.Struct):
    until: str
    reason: str


class ShownNode(msgspec.Struct, kw_only=True):
    name: str
    label: str
    group: str | None
    state: str
    learned: float
    last_reading: str | None
    is_overdue: bool
    values: dict[str, float]
    value_times: dict[str, str]
    channels: list[str]
    missing: list[str]
    limits: dict[str, list[ShownLimit]]
    beyond: list[str]
    pause: ShownPause | None
    health: Mapping[str, object] | None  # as the node gave it
    open_incidents: int
    open_alarms: int


def all_nodes(backend: Backend) -> list[ShownNode]:
    limits = backend.settings.limits_by_node()
    return [
        _node(backend, name, *seen, limits) for name, seen in backend.node_views(sorted(backend.node_infos())).items()
    ]


def one_node(backend: Backend, name: str) -> ShownNode:
    backend.node_info(name)  # which refuses an unknown one
    return _node(backend, name, *backend.node_views([name])[name], backend.settings.limits_by_node())


def by_group(nodes: list[ShownNode]) -> list[tuple[str | None, list[ShownNode]]]:
    """Trouble first, among the groups and within each."""
    groups: dict[str | None, list[ShownNode]] = {}
    for node in sorted(nodes, key=lambda node: (_urgency(node), label_order(node.label))):
        groups.setdefault(node.group, []).append(node)
    return sorted(groups.items(), key=lambda pair: (_urgency(pair[1][0]), pair[0] is None, pair[0] or ""))


def card_channels(node: ShownNode) -> list[str]:
    """A few, and always those that have failed or have a limit."""
    vital = [name for name in node.channels if name in node.missing or name in node.limits]
    others = [name for name in node.values or node.channels if name not in vital]
    shown = {*vital, *others[: max(0, USUAL_CARD_CHANNELS - len(vital))]}
    return [name for name in node.channels if name in shown]


def _urgency(node: ShownNode) -> int:
    if node.state == "removed":
        return 4
    if node.open_alarms:
        return 0
    if node.beyond or node.is_overdue or node.state == "awaited":
        return 1
    return 2 if node.open_incidents else 3


def _node(backend: Backend, name: str, info: NodeInfo, view: NodeView, limits: list[Limit]) -> ShownNode:
    still_open = view.open_incidents
    values = view.values
    bounds = bounds_for(name, limits)
    channels = list(dict.fromkeys([*info.channels, *view.expected]))
    own_limits: dict[str, list[ShownLimit]] = {}
    for bound in bounds:
        if bound.channel in channels:
            own_limits.setdefault(bound.channel, []).append(ShownLimit(bound.side, bound.threshold))
    pause = backend.pauses.at(name, backend.now_ms())
    return ShownNode(
        name=name,
        label=backend.settings.label_of(name),
        group=backend.settings.group_of(name),
        state=info.state(any(incident.kind == "silent" for incident in still_open)),
        learned=round(min(1, info.hours_learned / LEARNING_HOURS), 2),
        last_reading=iso(info.time) if info.time else None,
        is_overdue=_is_overdue(info, view, backend.now_ms()),
        values=values,
        value_times={channel: iso((info.time or 0) - view.ages_ms.get(channel, 0)) for channel in values},
        channels=channels,
        missing=[channel for channel in view.expected if channel not in values],
        limits=own_limits,
        beyond=[
            bound.channel for bound in bounds if bound.channel in values and bound.is_beyond(values[bound.channel])
        ],
        pause=ShownPause(iso(pause.end), pause.reason) if pause else None,
        health=info.health,
        open_incidents=len(still_open),
        open_alarms=sum(incident.severity == "alarm" for incident in still_open),
    )


def _is_overdue(info: NodeInfo, view: NodeView, now_ms: int) -> bool:
    """Until a node has been heard with a reading of the present, the age of its newest one counts."""
    if view.may_be_quiet or info.retired or info.is_only_imported or info.time is None:
        return False
    age_s = view.quiet_s if view.is_heard else max(view.quiet_s, (now_ms - info.time) / 1000)
    return age_s > (OVERDUE_PERIODS * info.period_s + 10 if info.period_s else UNKNOWN_PERIOD_PATIENCE_S)
