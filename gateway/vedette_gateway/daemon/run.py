"""Runs a gateway until it is told to stop, repairing its store when that turns out to be damaged."""

import logging
import sqlite3
import threading
from contextlib import ExitStack

import msgspec

from vedette_gateway.daemon import systemd
from vedette_gateway.daemon.gateway import Gateway
from vedette_gateway.settings.schema import Settings
from vedette_gateway.state import State
from vedette_gateway.store.database import StoreError, damage_marker, is_damage
from vedette_gateway.store.repair import repair
from vedette_gateway.times import Clock

log = logging.getLogger(__name__)

MAX_REPAIRS = 2  # in one run; after that the card itself is failing


def run_gateway(state: State, settings: Settings, stop: threading.Event, clock: Clock | None = None) -> None:
    lock = state.create().lock()
    try:
        for repairs_left in reversed(range(MAX_REPAIRS + 1)):
            try:
                return _run_once(state, settings, stop, clock or Clock())
            except (sqlite3.Error, msgspec.DecodeError, UnicodeDecodeError) as error:
                if not is_damage(error) or not repairs_left:
                    raise StoreError(f"{state.database}: {error}") from error
                damage_marker(state.database).touch()
    finally:
        systemd.notify("STOPPING=1")
        lock.release()
    return None


def _run_once(state: State, settings: Settings, stop: threading.Event, clock: Clock) -> None:
    repaired = None
    if damage_marker(state.database).exists():
        log.warning("The store is damaged; saving what can be read")
        systemd.notify("EXTEND_TIMEOUT_USEC=3600000000\nWATCHDOG_USEC=3600000000")
        repaired = repair(state.database)
    with ExitStack() as stack:
        gateway = Gateway(state, settings, clock, stack)
        if repaired:
            gateway.tell(repaired)
        systemd.notify(f"READY=1\nWATCHDOG_USEC={systemd.WATCHDOG_S * 10**6}")
        gateway.loop.run(stop)
