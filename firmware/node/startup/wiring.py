"""Joins the node's parts: sensors -> sampler -> outbox -> uplink."""

import asyncio

from micropython import const

import launcher
from backlog.outbox import Outbox
from backlog.record import CHANNELS
from backlog.retained import Retained
from backlog.spool import erase
from links.console import Console
from links.uplink import Uplink
from sensors.fitted import fitted_sensors
from sensors.sampler import Sampler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Link, Settings

_SETTINGS_FORMAT = const(2)


def assemble() -> tuple[Console, Outbox, Sampler, Uplink]:
    settings = launcher.settings
    if settings["format"] != _SETTINGS_FORMAT:
        raise ValueError("settings.json is from another version: flash this node again")
    if settings["find_sensors"] and not launcher.is_on_trial:
        from sensors.survey import survey

        asyncio.run(survey(settings))
    topic_prefix = "vedette/" + settings["node"]
    console = Console()
    outbox = Outbox("queue", CHANNELS, Retained(settings["node"]))
    link = _choose_link(settings, console, topic_prefix)
    sampler = Sampler(fitted_sensors(settings), outbox)
    erase("replay-queue")
    return console, outbox, sampler, Uplink(link, outbox, sampler)


def _choose_link(settings: "Settings", console: Console, topic_prefix: str) -> "Link":
    wifi = settings["wifi"]
    if wifi is None:
        from links.cable import ConsoleLink

        return ConsoleLink(console, topic_prefix)
    from links.broker import BrokerLink

    # On trial, the second network would hide that the first does not work.
    second = None if launcher.is_on_trial else settings["second_wifi"]
    return BrokerLink(settings, [wifi, second] if second else [wifi], topic_prefix)
