"""Carries out the gateway's orders, and answers each with how things stand. docs/messages.md has the exchange.

An order must be sealed with this node's key, and carry the random ticket from its latest answer. A ticket
works once, so an order that was recorded is refused for ever, also after a restart or a new flashing.
"""

import gc
import json
import os

import machine
from micropython import const

import launcher
import restarts
from updating import arrived, fernet, folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from backlog.outbox import Outbox
    from shapes import Wifi

_MIN_PERIOD_S = const(2)
_MAX_PERIOD_S = const(300)

_ticket = os.urandom(12).hex()


def take(token: object, outbox: "Outbox", networks: "list[Wifi]") -> bytes | None:
    """Returns the answer, or None for what is not the gateway's. The first of `networks` is the one in use."""
    global _ticket
    key = fernet.decode(launcher.settings["key"])
    gc.collect()
    try:
        head, data = fernet.unseal(key, str(token)).split(b"\n", 1)  # an answer that is sent back has one line only
    except ValueError:
        return None
    order = json.loads(head)
    if order["ticket"] == _ticket:
        _ticket = os.urandom(12).hex()
        outbox.spill()  # first, so that a power cut in what follows costs no reading
        try:
            _carry_out(order, data, networks)
        except (OSError, ValueError) as error:
            launcher.failure = [order["change"], "refusal", str(error)]
    with open(launcher.settings["folder"] + "/version") as file:
        _, build = file.read().split()
    answer = {
        "echo": order["echo"],
        "ticket": _ticket,
        "boot": outbox.boot,
        "build": build,
        "queued": outbox.queued(),
        "confirmed": outbox.confirmed,
        "change": launcher.settings["change"],
        "is_on_trial": launcher.is_on_trial,
        "failure": launcher.failure,
        "n_pieces": arrived.get(order["change"], 0),
    }
    return b'{"answer":"' + fernet.seal(key, json.dumps(answer).encode()) + b'"}'


def _carry_out(order: "dict[str, Any]", data: bytes, networks: "list[Wifi]") -> None:
    action = order["action"]
    spare = "app-b" if launcher.settings["folder"] == "app-a" else "app-a"
    if launcher.is_on_trial:  # the spare folder then holds what it may go back to
        if action == "keep" and order["change"] == launcher.settings["change"]:
            launcher.keep()
            restarts.note_ending("")
            second = launcher.settings["second_wifi"]
            if second:
                networks.append(second)
    elif action == "write":
        if order["piece"] == 0:
            arrived.clear()
            folder.empty(spare)
        folder.append(spare, order["file"], data)
        arrived[order["change"]] = order["piece"] + 1
    elif action == "try":
        settings = _changed(json.loads(data), networks)
        settings["change"] = order["change"]
        if order["checksum"]:
            if folder.checksum(spare) != order["checksum"]:
                launcher.failure = [order["change"], "damage", ""]
                return
            settings["folder"] = spare
        launcher.save("next.json", settings)
        restarts.note_ending("change")
        machine.reset()


def _changed(changes: "dict[str, Any]", networks: "list[Wifi]") -> "dict[str, Any]":
    settings: dict[str, Any] = dict(launcher.settings)
    if networks:  # so that a new second network never takes the place of the one that works
        settings["wifi"] = networks[0]
        settings["second_wifi"] = networks[1] if len(networks) > 1 else None
    elif "wifi" in changes or "second_wifi" in changes:
        raise ValueError("it is on a cable; flash it to put it on Wi-Fi")
    if "main_probe" in changes and not settings["main_probe"]:
        raise ValueError("no probe gives its temperature")
    settings.update(changes)
    if not _MIN_PERIOD_S <= settings["period_s"] <= _MAX_PERIOD_S:
        raise ValueError("the period is out of range")
    return settings
