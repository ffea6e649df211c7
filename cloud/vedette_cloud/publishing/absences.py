"""Tells the hub's recipients when a site stops reporting, and when it is back. Such a site can tell nobody itself."""

import logging
import threading
from contextlib import suppress

import msgspec

from vedette_cloud.publishing.client import OVERDUE_MS, HubClient, printable
from vedette_cloud.publishing.hub import HubNotify
from vedette_cloud.publishing.overview import SiteView, lines_of
from vedette_gateway.outputs.notifications.recipients import Recipient, recipients
from vedette_gateway.settings.schema import Notify
from vedette_gateway.times import HOUR_MS, Clock
from vedette_models.files import write_atomically

log = logging.getLogger(__name__)

CHECK_EVERY_S = 1
RETRY_S = 60
MAX_DETAILS = 5  # lines of one site in a message

Told = dict[str, dict[str, int]]  # by recipient: when it was last told of each site that is still absent


class AbsenceWatch:
    def __init__(self, client: HubClient, settings: HubNotify, clock: Clock) -> None:
        self.recipients = recipients(Notify(urls=settings.urls))
        self.failing: dict[str, float] = {}  # by recipient's name: when to try it again
        self._client = client
        self._repeat_ms = settings.repeat_hours * HOUR_MS
        self._clock = clock
        self._file = client.hub.path / "told.json"
        self._told: Told = {}
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):  # at worst, something is told twice
            self._told = msgspec.json.decode(self._file.read_bytes(), type=Told)

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(CHECK_EVERY_S):
            self.check()

    def check(self) -> None:
        client = self._client
        now_s = self._clock.monotonic_s()
        sites = [site for site in client.hub.sites() if site in client.statuses]
        absent = {site for site in sites if client.quiet_ms(site) > OVERDUE_MS}
        heard = {site for site in sites if site in client.heard_s and not client.absence(site)}
        for recipient in self.recipients:
            if now_s >= self.failing.get(recipient.name, now_s):
                self._tell(recipient, absent, heard)

    def _tell(self, recipient: Recipient, absent: set[str], heard: set[str]) -> None:
        """All sites in one message, since a fault at the hub's end silences them together."""
        now_ms = self._clock.wall_ms()
        told = self._told.setdefault(recipient.key, {})
        due = sorted(site for site in absent if site not in told or 0 < self._repeat_ms <= now_ms - told[site])
        back = sorted(heard & told.keys())
        if due and self._send(recipient, due, "stopped reporting", is_alarm=True):
            told |= dict.fromkeys(due, now_ms)
            self._save()
        elif back and not due and self._send(recipient, back, "reporting again", is_alarm=False):
            for site in back:
                del told[site]
            self._save()

    def _send(self, recipient: Recipient, sites: list[str], news: str, is_alarm: bool) -> bool:
        lines = []
        for site in sites:
            first, *details = lines_of(SiteView(site, self._client.absence(site), self._client.statuses.get(site)))
            lines += [first, *details[:MAX_DETAILS]]
        if is_alarm:
            lines.append("It may be without power or network, and then nobody is told of what goes wrong there.")
        if recipient.send(f"{', '.join(sites)}: {news}", "\n".join(map(printable, lines)), is_alarm):
            self.failing.pop(recipient.name, None)
            return True
        log.warning("The message to %s was not taken; trying again in a minute", recipient.name)
        self.failing[recipient.name] = self._clock.monotonic_s() + RETRY_S
        return False

    def _save(self) -> None:
        with suppress(OSError):
            write_atomically(self._file, msgspec.json.encode(self._told))
