"""All sites as they stand, for `vedette hub sites` and the hub's page."""

from collections.abc import Mapping
from typing import NamedTuple

from vedette_cloud.publishing.client import NOT_HEARD_YET, HubClient
from vedette_gateway.times import duration
from vedette_gateway.updates.site_status import AlarmCount, ModelEffect, SiteStatus

KIND_WORDS = {"sensors": "room model", "traffic": "traffic model"}


class SiteView(NamedTuple):
    name: str
    absence: str | None
    status: SiteStatus | None  # the last that it sent
    waiting_rollbacks: Mapping[str, str] = {}  # the model to be dropped, by kind

    @property
    def has_alarms(self) -> bool:
        watch = self.status and self.status.watch
        return bool(watch and (watch.n_alarms or watch.n_silent))

    @property
    def is_awaited(self) -> bool:
        return self.absence == NOT_HEARD_YET

    @property
    def is_well(self) -> bool:
        """Only if it has just said so itself."""
        if not (self.status and self.status.watch):
            return False
        is_watching = self.status.watch.n_nodes or self.status.watch.has_network
        return bool(is_watching and not self.status.problems and not self.absence and not self.has_alarms)

    def headline(self) -> str:
        watch = self.status and self.status.watch
        if not watch:
            return "it does not say whether anything is open" if self.status else ""
        parts = [counted(watch.n_alarms, "open alarm")]
        if watch.n_silent:
            parts.append(f"{watch.n_silent} of {counted(watch.n_nodes, 'node')} silent")
        elif watch.has_network and not watch.n_nodes:
            parts.append("only the network is watched")
        else:
            parts.append(counted(watch.n_nodes, "node"))
        return ("when last heard, " if self.absence else "") + ", ".join(parts)

    def versions(self) -> str:
        if not self.status:
            return ""
        firmware = [f"{counted(number, 'node')} on {name}" for name, number in self.status.firmware.items()]
        return ", ".join([f"gateway {self.status.version or 'of an earlier release'}", *firmware])


def all_sites(client: HubClient) -> list[SiteView]:
    """Trouble first."""
    views = [
        SiteView(site, client.absence(site), client.statuses.get(site), client.waiting_rollbacks(site))
        for site in client.hub.sites()
    ]
    return sorted(views, key=lambda view: (not view.has_alarms, not view.absence, view.is_well))


def lines_of(view: SiteView) -> list[str]:
    lines = ["; ".join(filter(None, [f"{view.name} {view.absence or 'is reporting'}", view.headline()]))]
    status = view.status
    if not status:
        return lines
    details = []
    if watch := status.watch:
        details += [f"alarm at {alarm.node}: {alarm.summary}" for alarm in watch.alarms]
        details += [f"silent: {', '.join(watch.silent)}"] if watch.silent else []
    details += [f"problem with {name}: {text}" for name, text in status.problems.items()]
    details.append(view.versions())
    details.append("; ".join(describe_model(status, kind) for kind in status.models))
    details += [f"the order to drop {name} waits at the hub" for name in view.waiting_rollbacks.values()]
    details += [f"{effect.bundle}: {describe_effect(effect)}" for effect in (watch.effects if watch else ())]
    return lines + [f"  {detail}" for detail in details]


def describe_model(status: SiteStatus, kind: str) -> str:
    shadow = f", and {status.shadows[kind]} in shadow" if kind in status.shadows else ""
    if kind in status.unusable:
        shadow += f"; {status.unusable[kind]} cannot be used"
    newest = status.models[kind]
    if kind == "sensors" and status.room_model not in (None, newest):
        return f"room model {status.room_model}, machine's model {newest}{shadow}"
    return f"{KIND_WORDS.get(kind, kind)} {newest}{shadow}"


def describe_effect(effect: ModelEffect) -> str:
    after = f"{_alarms(effect.after)} in the {duration(effect.after.span_ms)} after"
    return f"{_alarms(effect.before)} in the week before, {after}"


def counted(number: int, thing: str) -> str:
    return f"{number or 'no'} {thing}{'' if number == 1 else 's'}"


def _alarms(count: AlarmCount) -> str:
    return counted(count.in_all, "alarm") + (f" ({count.by_model} by a model)" if count.in_all else "")
