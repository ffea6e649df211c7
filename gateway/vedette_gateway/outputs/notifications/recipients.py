"""The addresses in the settings, one recipient each."""

import copy
import logging
from typing import NamedTuple

import apprise
from apprise.attachment.memory import AttachMemory

from vedette_gateway.settings.schema import Notify, Settings
from vedette_gateway.store.cursors import fingerprint
from vedette_models.errors import VedetteError

logging.getLogger("apprise").disabled = True  # its messages can quote an address, secrets and all

ANSWER_WITHIN_S = 30  # a slow service has often taken the message, and would get it again


class Recipient:
    """One alone, so that another's failure never makes it get a message twice."""

    def __init__(self, services: "_Services", name: str, identity: str, routed_as: str | None) -> None:
        self.name = f"{name} ({services.alarms.service_name})"
        self.key = f"notify.{fingerprint(identity)}"  # in the ledger
        self.routed_as = routed_as  # its name in routes; one with none is told of everything
        self.takes_pictures = bool(services.alarms.attachment_support)
        self._services = services

    def send(self, title: str, body: str, is_alarm: bool = True, picture: bytes | None = None) -> bool:
        service = apprise.Apprise(self._services.alarms if is_alarm else self._services.others)
        kind = apprise.NotifyType.FAILURE if is_alarm else apprise.NotifyType.INFO
        attached = AttachMemory(picture, "chart.png", "image/png") if picture else None
        return bool(service.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT, attach=attached))


class _Services(NamedTuple):
    """One address, at two priorities."""

    alarms: apprise.NotifyBase
    others: apprise.NotifyBase


def recipients(settings: Notify) -> list[Recipient]:
    everyone = []
    for number, url in enumerate(dict.fromkeys(settings.urls), 1):
        everyone += _split(_services(url, f"address {number} in notify.urls"), f"address {number}", url, None)
    for name, url in settings.recipients.items():
        if url not in settings.urls:
            everyone += _split(_services(url, f"the address of {name}"), name, f"{name} {url}", name)
    return everyone


def tell_directly(settings: Settings, text: str) -> None:
    """One try at each recipient, for when no notifier runs."""
    for recipient in recipients(settings.notify):
        recipient.send(f"{settings.site}: the gateway", text)


def _services(url: str, called: str) -> _Services:
    asset = apprise.AppriseAsset(app_id="Vedette", app_desc="Vedette", image_url_mask="", image_url_logo="")
    plain = apprise.Apprise.instantiate(url, asset)
    if plain is None:
        raise VedetteError(f"{called} is not one that Apprise knows; see docs/notifications.md")
    services = _Services(plain, plain)
    if "priority" in plain.template_args and "priority=" not in url:
        start = f"{url}{'&' if '?' in url else '?'}priority="
        levels = ("high", _quiet_priority(plain))
        high, low = (apprise.Apprise.instantiate(start + level, asset) or plain for level in levels)
        services = _Services(high, low)
    for service in services:
        if "rto=" not in url:
            service.socket_read_timeout = ANSWER_WITHIN_S
    return services


def _quiet_priority(service: apprise.NotifyBase) -> str:
    """Where there is a `moderate`, `low` is the very lowest, at which a phone shows nothing at all."""
    choices = service.template_args["priority"].get("values")
    return "moderate" if isinstance(choices, dict) and "moderate" in choices.values() else "low"


def _split(services: _Services, name: str, identity: str, routed_as: str | None) -> list[Recipient]:
    for attribute in ("targets", "topics"):
        targets = getattr(services.alarms, attribute, None) or ()
        if len(targets) == len(services.alarms) > 1:
            break
    else:
        return [Recipient(services, name, identity, routed_as)]
    singles = []
    for place, target in enumerate(targets, 1):
        single = _Services(*map(copy.copy, services))
        for service in single:
            setattr(service, attribute, [target])
        singles.append(Recipient(single, f"recipient {place} of {name}", f"{identity} {target}", routed_as))
    return singles
