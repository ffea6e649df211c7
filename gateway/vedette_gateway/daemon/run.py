"""Runs a gateway until it is told to stop, repairing its store when that turns out to be damaged."""

import logging
import sqlite3
import threading
from contextlib import ExitStack, suppress

from vedette_gateway.daemon import systemd
from vedette_gateway.daemon.gateway import Gateway
from vedette_gateway.daemon.reserve import keep_reserve
from vedette_gateway.daemon.restarts import Restarts
from vedette_gateway.settings.schema import Settings
from vedette_gateway.settings.source import SettingsSource
from vedette_gateway.state import State
from vedette_gateway.store.database import StoreError, damage_marker, is_damage
from vedette_gateway.store.last_good import usable_settings
from vedette_gateway.store.repair import repair
from vedette_gateway.times import Clock
from vedette_models.errors import VedetteError

log = logging.getLogger(__name__)

MAX_REPAIRS = 2  # in one run; after that the card itself is failing
RETRY_AFTER_TELLING_S = 600  # or each of systemd's restarts would send the message again
SLOW_START_USEC = 3600 * 10**6  # a repair, or a rebuild after an upgrade, reads much of the store


def run_gateway(state: State, source: SettingsSource, stop: threading.Event, clock: Clock) -> None:
    try:
        lock = state.create().lock()
    except OSError as error:  # a failing card is made read-only
        if systemd.is_supervising():
            _tell_of_stop(state, source, error.strerror or str(error), stop)
        raise
    try:
        restarts = Restarts(state)
        if systemd.is_supervising() and restarts.note_start(clock.wall_ms()):
            _tell_of_restarts(state, source)
        _run_and_repair(state, source, stop, clock)
        restarts.note_clean_stop()
    finally:
        systemd.notify("STOPPING=1")
        lock.release()


def _run_and_repair(state: State, source: SettingsSource, stop: threading.Event, clock: Clock) -> None:
    for repairs_left in reversed(range(MAX_REPAIRS + 1)):
        try:
            _run_once(state, source, stop, clock)
            return
        except sqlite3.Error as error:
            if not is_damage(error) or not repairs_left:
                _tell_of_stop(state, source, str(error), stop)
                raise StoreError(f"{state.database}: {error}") from error
            damage_marker(state.database).touch()


def _run_once(state: State, source: SettingsSource, stop: threading.Event, clock: Clock) -> None:
    systemd.notify(f"EXTEND_TIMEOUT_USEC={SLOW_START_USEC}\nWATCHDOG_USEC={SLOW_START_USEC}")
    keep_reserve(state)
    repaired = None
    if damage_marker(state.database).exists():
        log.warning("The store is damaged; saving what can be read")
        repaired = repair(state.database)
    with ExitStack() as stack:
        gateway = Gateway(state, source, clock, stack)
        if repaired:
            log.warning("%s", repaired)
            gateway.pipeline.tell(repaired)
        systemd.notify(f"READY=1\nWATCHDOG_USEC={systemd.WATCHDOG_S * 10**6}")
        gateway.run(stop)


def _tell_of_restarts(state: State, source: SettingsSource) -> None:
    """Its runs may be too short for a notifier to send anything, or end before there is one."""
    from vedette_gateway.outputs.notifications.recipients import tell_directly

    text = "The gateway keeps failing and starting again, and may be NOT WATCHING. `journalctl -u vedette` says why"
    log.error("%s", text)
    tell_directly(_usable_settings(state, source), text)


def _tell_of_stop(state: State, source: SettingsSource, cause: str, stop: threading.Event) -> None:
    """With no store there is no notifier, and nobody would know."""
    from vedette_gateway.outputs.notifications.recipients import tell_directly

    settings = _usable_settings(state, source)
    text = f"The gateway cannot open its store ({cause}), and is NOT WATCHING. Free some space, or check its disk"
    tell_directly(settings, text)
    if settings.notify.has_recipients and systemd.is_supervising():
        systemd.notify(f"EXTEND_TIMEOUT_USEC={SLOW_START_USEC}\nWATCHDOG_USEC={SLOW_START_USEC}")
        log.error("%s", text)
        stop.wait(RETRY_AFTER_TELLING_S)


def _usable_settings(state: State, source: SettingsSource) -> Settings:
    with suppress(VedetteError, OSError):
        settings, _ = usable_settings(state, source)
        return settings
    return Settings()
