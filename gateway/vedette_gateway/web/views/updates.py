"""What each node runs, and the changes that are on their way to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated

import msgspec
from msgspec import Meta
from starlette.exceptions import HTTPException

from vedette_firmware.application import build_of, compiled_update, own_bytecode, replaceable
from vedette_firmware.errors import FirmwareError
from vedette_firmware.settings import checked_wifi
from vedette_gateway.commands.types import CancelChanges
from vedette_gateway.settings.schema import Name
from vedette_gateway.times import iso
from vedette_gateway.updates.nodes.changes import Change, Stage, load_changes
from vedette_gateway.updates.nodes.request import new_settings, set_command, update_command
from vedette_gateway.web.backend import Backend
from vedette_gateway.wording.order import label_order
from vedette_models.errors import VedetteError

SHOWN_HEALTH = ("version", "build", "period_s", "wifi", "second_wifi")


class Chosen(msgspec.Struct, forbid_unknown_fields=True):
    nodes: Annotated[list[Name], Meta(max_length=2000)] = []


class SettingsQuery(Chosen):
    period_s: int | None = None
    ssid: str | None = None
    password: str = ""
    is_second: bool = False
    forget_second_wifi: bool = False
    main_probe: str | None = None


class CancelQuery(Chosen):
    change: str | None = None  # with none, all that wait


class ShownChange(msgspec.Struct):
    id: str
    what: str
    stage: Stage
    text: str
    time: str
    is_pending: bool


class FleetNode(msgspec.Struct, kw_only=True):
    name: str
    label: str
    changes: list[ShownChange]  # oldest first
    # As its health report has them, into which other publishers may put anything.
    version: object
    build: object
    period_s: object
    wifi: object
    second_wifi: object


class Fleet(msgspec.Struct):
    version: str  # the gateway's own, as of its start
    build: str
    nodes: list[FleetNode]  # those that run Vedette's firmware, or have a change


def fleet(backend: Backend) -> Fleet:
    changes: dict[str, list[ShownChange]] = {}
    for change in load_changes(backend.state).changes:
        changes.setdefault(change.node, []).append(_shown(change))
    nodes = []
    for name, info in backend.node_infos().items():
        health = info.health or {}
        if not info.retired and ("version" in health or name in changes):
            facts = {field: health.get(field) for field in SHOWN_HEALTH}
            nodes.append(
                FleetNode(name=name, label=backend.settings.label_of(name), changes=changes.get(name, []), **facts)
            )
    nodes.sort(key=lambda node: label_order(node.label))
    return Fleet(version("vedette"), build_of(replaceable(own_bytecode())), nodes)


def change_settings(backend: Backend, asked: SettingsQuery) -> None:
    if asked.password and not asked.ssid:
        raise HTTPException(400, "Give the network's name with its password")
    with _as_bad_request():
        network = checked_wifi(asked.ssid, asked.password) if asked.ssid else None
        wifi, second_wifi = (None, network) if asked.is_second else (network, None)
        settings = new_settings(asked.period_s, wifi, second_wifi, asked.forget_second_wifi, asked.main_probe)
        command = set_command(backend.state, _known(backend, asked), settings)
    backend.execute(command)


def update(backend: Backend, asked: Chosen) -> None:
    with _as_bad_request():
        command = update_command(backend.state, _known(backend, asked), compiled_update())
    backend.execute(command)


def cancel(backend: Backend, asked: CancelQuery) -> None:
    backend.execute(CancelChanges(_known(backend, asked), asked.change))


def _known(backend: Backend, asked: Chosen) -> list[str]:
    if unknown := set(asked.nodes) - backend.node_infos().keys():
        raise HTTPException(404, f"There is no node {min(unknown)}")
    return asked.nodes


@contextmanager
def _as_bad_request() -> Iterator[None]:
    try:
        yield
    except (FirmwareError, VedetteError) as error:
        raise HTTPException(400, str(error)) from None


def _shown(change: Change) -> ShownChange:
    time = iso(change.time // 1000 * 1000)
    return ShownChange(change.rollout, change.what, change.stage, change.describe(), time, change.is_pending)
