"""Joins the node's parts: sensors -> sampler -> outbox -> uplink, under a watchdog."""

import asyncio
import gc

import micropython
from micropython import const

import launcher
from backlog.outbox import Outbox
from backlog.record import CHANNELS
from backlog.retained import Retained
from backlog.spool import erase
from health import Health
from links.console import CTRL_C, Console
from links.uplink import Uplink
from modules import unload
from sensors.sampler import Sampler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Link, Sensor, Settings

_SETTINGS_FORMAT = const(2)
_LATE_READING_MS = const(60_000)
_FEED_EVERY_MS = const(10_000)
_COLLECT_EVERY_BYTES = const(16_384)


def run() -> None:
    """Run until Ctrl-C arrives on the console."""
    # Collecting early keeps the heap in one piece, and stops it from growing into the memory that TLS needs.
    gc.collect()
    gc.threshold(_COLLECT_EVERY_BYTES)
    settings = launcher.settings
    if settings["format"] != _SETTINGS_FORMAT:
        raise ValueError("settings.json is from another version: flash this node again")
    if settings["find_sensors"] and not launcher.is_on_trial:
        from sensors.survey import survey

        asyncio.run(survey(settings))
    # The console handles Ctrl-C itself, so that it never lands in the middle of a write.
    micropython.kbd_intr(-1)
    try:
        asyncio.run(_serve(settings))
    finally:
        micropython.kbd_intr(CTRL_C)


async def _serve(settings: "Settings") -> None:
    topic_prefix = "vedette/" + settings["node"]
    console = Console()
    outbox = Outbox("queue", CHANNELS, Retained(settings["node"]))
    link = _choose_link(settings, console, topic_prefix)
    sampler = Sampler(_sensors(settings), outbox)
    uplink = Uplink(link, outbox)
    health = Health(settings, sampler, outbox, uplink)
    uplink.health = health
    console.handlers["console/hello"] = lambda _: console.send(topic_prefix + "/health", health.report(outbox.latest()))
    console.handlers["replay/command"] = lambda command: _start_replay(console, command)
    erase("replay-queue")
    period_ms = settings["period_s"] * 1000
    try:
        await asyncio.gather(
            sampler.run(period_ms), uplink.run(), console.run(), _supervise(sampler, uplink, period_ms)
        )
    except EOFError:
        print("\nStopped. The watchdog starts the node again within a minute.")
    finally:
        outbox.spill()


def _sensors(settings: "Settings") -> "list[Sensor]":
    from sensors.fitted import fitted_sensors

    unload("sensors.fitted")
    return fitted_sensors(settings)


def _choose_link(settings: "Settings", console: Console, topic_prefix: str) -> "Link":
    wifi = settings["wifi"]
    if wifi is None:
        from links.cable import ConsoleLink

        return ConsoleLink(console, topic_prefix)
    from links.broker import BrokerLink

    # On trial, the second network would hide that the first does not work.
    second = None if launcher.is_on_trial else settings["second_wifi"]
    return BrokerLink(settings, [wifi, second] if second else [wifi], topic_prefix)


def _start_replay(console: Console, command: object) -> None:
    from replay import Replay

    asyncio.create_task(Replay(console, command).run())  # noqa: RUF006 - MicroPython holds its tasks


async def _supervise(sampler: Sampler, uplink: Uplink, period_ms: int) -> None:
    """Feeds the watchdog. A running event loop is not enough: readings must keep coming."""
    while True:
        if sampler.idle_ms() < period_ms + _LATE_READING_MS:
            launcher.feed(uplink.state)
        if uplink.state.startswith("Wi-Fi"):  # while a trial waits, no thaw can be told
            launcher.go_back("wifi", uplink.state)
        sampler.retries_early = launcher.is_on_trial
        await asyncio.sleep_ms(_FEED_EVERY_MS)
