"""Turns an owner's wish into a command. Settings are sealed here, so no file or queue holds a Wi-Fi password."""

import secrets
from collections.abc import Sequence

import msgspec

from vedette_firmware import application
from vedette_firmware.settings import MAX_PERIOD_S, MIN_PERIOD_S, Wifi, probe_serial
from vedette_gateway.broker.node_keys import NodeKeys
from vedette_gateway.commands.types import ChangeNodes
from vedette_gateway.state import State
from vedette_gateway.updates.nodes.exchange import cipher
from vedette_models.errors import VedetteError


class NewSettings(msgspec.Struct, frozen=True, kw_only=True):
    """Named as in the node's own settings. What is unset stays as it is."""

    period_s: int | msgspec.UnsetType = msgspec.UNSET
    wifi: Wifi | msgspec.UnsetType = msgspec.UNSET
    second_wifi: Wifi | msgspec.UnsetType | None = msgspec.UNSET
    main_probe: str | msgspec.UnsetType = msgspec.UNSET


def new_settings(
    period_s: int | None, wifi: Wifi | None, second_wifi: Wifi | None, forget_second: bool, main_probe: str | None
) -> NewSettings:
    if period_s is not None and not MIN_PERIOD_S <= period_s <= MAX_PERIOD_S:
        raise VedetteError(f"a period is {MIN_PERIOD_S} to {MAX_PERIOD_S} seconds")
    if second_wifi and forget_second:
        raise VedetteError("a second network cannot be both given and forgotten")
    return NewSettings(
        period_s=period_s or msgspec.UNSET,
        wifi=wifi or msgspec.UNSET,
        second_wifi=None if forget_second else second_wifi or msgspec.UNSET,
        main_probe=probe_serial(main_probe) if main_probe else msgspec.UNSET,
    )


def set_command(state: State, nodes: Sequence[str], settings: NewSettings) -> ChangeNodes:
    parts = []
    if settings.period_s is not msgspec.UNSET:
        parts.append(f"a period of {settings.period_s} s")
    if settings.wifi is not msgspec.UNSET:
        parts.append(f"Wi-Fi {settings.wifi.ssid}")
    if settings.second_wifi is not msgspec.UNSET:
        parts.append(f"second Wi-Fi {settings.second_wifi.ssid}" if settings.second_wifi else "no second Wi-Fi")
    if settings.main_probe is not msgspec.UNSET:
        parts.append(f"temperature from probe_{settings.main_probe}")
    if not parts:
        raise VedetteError("name a setting to change, such as the period or the Wi-Fi network")
    period_s = None if settings.period_s is msgspec.UNSET else settings.period_s
    return ChangeNodes(secrets.token_hex(6), ", ".join(parts), _sealed(state, nodes, settings), period_s=period_s)


def update_command(state: State, nodes: Sequence[str], files: application.Files, force: bool = False) -> ChangeNodes:
    what = f"the application {application.build_of(files)}"
    sealed = _sealed(state, nodes, NewSettings())
    return ChangeNodes(secrets.token_hex(6), what, sealed, application=files, is_forced=force)


def _sealed(state: State, nodes: Sequence[str], settings: NewSettings) -> dict[str, str]:
    """Empty for a node that has no key."""
    if not nodes:
        raise VedetteError("choose at least one node")
    keys = NodeKeys(state.keys)
    content = msgspec.json.encode(settings)
    ciphers = {node: cipher(keys.get(node)) for node in nodes}
    return {node: own.encrypt(content).decode() if own else "" for node, own in ciphers.items()}
