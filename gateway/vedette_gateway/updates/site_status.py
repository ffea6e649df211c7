"""A gateway's heartbeat to its hub: what is wrong at the site, what it runs, and what each model changed."""

import sqlite3
from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version
from typing import Annotated

import msgspec
from msgspec import Meta

from vedette_gateway.records.node import NodeInfo
from vedette_gateway.settings.schema import Settings
from vedette_gateway.state import State
from vedette_gateway.store import incidents
from vedette_gateway.store.alarm_counts import count_alarms
from vedette_gateway.store.database import Database, opened
from vedette_gateway.times import DAY_MS
from vedette_gateway.updates.model_store import ModelStore, Outcome
from vedette_gateway.updates.rollback_order import OrderResult, order_results
from vedette_gateway.wording.summaries import summary
from vedette_gateway.wording.units import Units
from vedette_models.errors import VedetteError

MAX_LISTED = 50  # alarms, silent nodes and firmware versions; the counts are whole
MAX_TEXT = 300
WEEK_MS = 7 * DAY_MS
RAISED_BY = {"sensors": "anomaly", "traffic": "intrusion"}

Time = Annotated[int, Meta(ge=0, lt=2**47)]


class OpenAlarm(msgspec.Struct):
    node: str  # its label
    kind: str
    opened: Time
    summary: str


class AlarmCount(msgspec.Struct):
    in_all: int
    by_model: int
    span_ms: Time


class ModelEffect(msgspec.Struct):
    """Alarms around the moment when a model came into use."""

    kind: str
    bundle: str
    time: Time
    before: AlarmCount
    after: AlarmCount  # until the week was over, the model was replaced, or now


class Watch(msgspec.Struct):
    n_nodes: int
    n_alarms: int  # without the silent nodes
    n_silent: int
    alarms: list[OpenAlarm]
    silent: list[str]
    effects: list[ModelEffect]
    has_network: bool = False  # it watches one


class SiteStatus(msgspec.Struct):
    """Release 0.1.0 sends the first four fields."""

    time: Time
    models: dict[str, str]  # in use, by kind
    outcomes: list[Outcome]
    problems: dict[str, str]
    version: str | None = None
    firmware: dict[str, int] = {}  # how many nodes run each
    room_model: str | None = None  # the one in use, where the newest under `models` may be a machine's
    machine_models: list[str] = []  # in use, oldest first
    shadows: dict[str, str] = {}
    unusable: dict[str, str] = {}  # the newest of a kind, if it is damaged or retired and so not in use
    orders: dict[str, OrderResult] = {}  # the last of each kind
    watch: Watch | None = None  # None is no all-clear: the site has not said

    def to_drop(self, kind: str) -> str:
        """What a rollback would take away."""
        return self.shadows.get(kind) or self.unusable.get(kind) or self.models.get(kind, "starter")


def site_status(
    state: State, settings: Settings, nodes: Mapping[str, NodeInfo], problems: dict[str, str], now_ms: int
) -> SiteStatus:
    model_store = ModelStore(state.models)
    index = model_store.index()
    for_rooms = [name for name in model_store.in_use("sensors") if not model_store.is_machine(name)]
    present = [info for info in nodes.values() if not info.retired]
    firmware = Counter(_firmware(info.health) for info in present if info.health and "version" in info.health)
    status = SiteStatus(
        time=now_ms,
        models={kind: (model_store.in_use(kind) or ["starter"])[-1] for kind in index.slots},
        outcomes=index.outcomes,
        problems=problems,
        version=version("vedette"),
        firmware=dict(firmware.most_common(MAX_LISTED)),
        room_model=for_rooms[0] if for_rooms else "starter",
        machine_models=[name for name in model_store.in_use("sensors") if name not in for_rooms],
        shadows={kind: slot.shadow for kind, slot in index.slots.items() if slot.shadow},
        unusable={
            kind: slot.stack[-1]
            for kind, slot in index.slots.items()
            if slot.stack and not model_store.is_usable(slot.stack[-1])
        },
        orders=order_results(state),
    )
    try:
        with opened(state.database) as database:
            status.watch = _watch(database, settings, len(present), index.outcomes, now_ms)
    except (sqlite3.Error, VedetteError) as error:
        status.problems = problems | {"store": str(error)}
    return status


def _firmware(health: Mapping[str, object]) -> str:
    return f"{health['version']} {health.get('build', '')}".strip()[:40]


def _watch(database: Database, settings: Settings, n_nodes: int, outcomes: list[Outcome], now_ms: int) -> Watch:
    still_open = [incident for incident in incidents.still_open(database) if incident.severity == "alarm"]
    silent = [settings.label_of(incident.node) for incident in still_open if incident.kind == "silent"]
    alarms = [incident for incident in still_open if incident.kind != "silent"]
    alarms.sort(key=lambda incident: (incident.kind != "limit", incident.opened))  # no flood crowds a limit out
    units = Units(zone=settings.zone())
    return Watch(
        n_nodes=n_nodes,
        n_alarms=len(alarms),
        n_silent=len(silent),
        alarms=[
            OpenAlarm(settings.label_of(alarm.node), alarm.kind, alarm.opened, summary(alarm, units)[:MAX_TEXT])
            for alarm in alarms[:MAX_LISTED]
        ],
        silent=silent[:MAX_LISTED],
        effects=_effects(database, outcomes, now_ms),
        has_network=bool(settings.traffic.interface),
    )


def _effects(database: Database, outcomes: list[Outcome], now_ms: int) -> list[ModelEffect]:
    """Newest first."""
    effects: list[ModelEffect] = []
    in_use: dict[str, str] = {}  # by kind
    for place, outcome in enumerate(outcomes):
        if not _replaces(outcome, in_use.get(outcome.kind, "")):
            continue
        in_use[outcome.kind] = outcome.bundle if outcome.result == "installed" else ""
        if outcome.result == "installed":
            later = [other for other in outcomes[place + 1 :] if other.kind == outcome.kind]
            ends = [other.time for other in later if _replaces(other, outcome.bundle)]
            end_ms = max(outcome.time, min([*ends, outcome.time + WEEK_MS, now_ms]))
            before = _count(database, outcome.kind, outcome.time - WEEK_MS, outcome.time)
            after = _count(database, outcome.kind, outcome.time, end_ms)
            effects.append(ModelEffect(outcome.kind, outcome.bundle, outcome.time, before, after))
    return effects[::-1]


def _replaces(outcome: Outcome, bundle: str) -> bool:
    if outcome.bundle == bundle:
        return outcome.result in ("rolled back", "retired")
    return outcome.result == "installed"


def _count(database: Database, kind: str, start_ms: int, end_ms: int) -> AlarmCount:
    by_kind = count_alarms(database, start_ms, end_ms)
    return AlarmCount(sum(by_kind.values()), by_kind.get(RAISED_BY.get(kind, ""), 0), end_ms - start_ms)
