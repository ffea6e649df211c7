"""Chooses the settings and the application to run, and ends a trial that fails. No update replaces it, or main.py.

The settings name the application's folder, so each step is one rename, which littlefs does whole or not at all:
next.json becomes trial.json at a start, and that becomes settings.json once the gateway says to keep it.
"""

import json
import os
import sys
import time

import machine
from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from shapes import Settings

_WATCHDOG_MS = const(60_000)  # a name lookup blocks, and can take a good part of this
_TRIAL_MS = const(90_000)
_MAX_DETAIL = const(120)

settings: "Settings"
is_on_trial = False
failure: list[str] | None = None  # of the last trial: its change, a cause, and the detail
_watchdog: machine.WDT
_started_at = 0


def start() -> None:
    global _watchdog, _started_at
    _watchdog = machine.WDT(timeout=_WATCHDOG_MS)
    _started_at = time.ticks_ms()
    choose()
    sys.path.insert(0, settings["folder"])


def choose() -> None:
    """A change gets one start. Whatever ends that early, the node is back on what worked."""
    global settings, is_on_trial, failure
    names = os.listdir()
    is_on_trial = False
    try:
        failure = _load("failure.json") if "failure.json" in names else None
        if "trial.json" in names:
            settings = _load("trial.json")
            _drop_trial("watchdog" if machine.reset_cause() == machine.WDT_RESET else "reset", "")
        elif "next.json" in names:
            os.rename("next.json", "trial.json")
            settings = _load("trial.json")
            is_on_trial = True
    except (OSError, ValueError):
        pass  # a flash that is full or failing must not keep the node from running
    if not is_on_trial:
        settings = _load("settings.json")


def feed(link_state: str) -> None:
    """The only way to the watchdog, so that no application can outstay its trial."""
    if is_on_trial and time.ticks_diff(time.ticks_ms(), _started_at) > _TRIAL_MS:
        go_back("timeout", link_state)
    _watchdog.feed()


def keep() -> None:
    global is_on_trial, failure
    os.rename("trial.json", "settings.json")
    is_on_trial = False
    if "failure.json" in os.listdir():
        os.remove("failure.json")
    failure = None


def go_back(cause: str, detail: str) -> None:
    """Does nothing outside a trial. The reading in hand is safe in RTC memory."""
    if is_on_trial:
        try:
            _drop_trial(cause, detail)
        finally:
            machine.reset()


def save(name: str, content: object) -> None:
    with open("draft.json", "w") as file:
        json.dump(content, file)
    os.rename("draft.json", name)


def _drop_trial(cause: str, detail: str) -> None:
    global failure
    failure = [settings["change"], cause, detail[:_MAX_DETAIL]]
    try:
        save("failure.json", failure)
    finally:
        os.remove("trial.json")


def _load(name: str) -> "Any":
    with open(name) as file:
        return json.load(file)
