"""Forwards readings, scores and incidents to InfluxDB. A point sent twice overwrites itself, so retrying is safe."""

import logging
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.client.write.point import Point
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException
from urllib3.exceptions import HTTPError

from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Influx
from vedette_gateway.state import State
from vedette_gateway.store import events, readings
from vedette_gateway.store.cursors import Cursor, restart_if_moved
from vedette_gateway.store.database import Database, opened
from vedette_gateway.store.paused import PausedReadings
from vedette_gateway.times import Clock
from vedette_gateway.wording.summaries import summary

log = logging.getLogger(__name__)

POLL_S = 1
MAX_RETRY_S = 60
SAVE_CURSOR_EVERY_S = 60
TIMEOUT_MS = 20_000
REFUSALS = (400, 413, 422)  # the lines are at fault; anything else is tried again
MAX_REFUSED_BYTES = 10**7
PAUSED_FIELD = "is:paused"  # for retraining. No channel can have that name
# Not "retention policy not found", which is a wrong setting. Version 2.0 says it with status 500.
_TOO_OLD = re.compile(r"(beyond|outside)( of)?( the)?( bucket's)? retention", re.IGNORECASE)


def reading_line(site: str, number: int, reading: Reading, is_paused: bool = False) -> str:
    """Names cannot hold a character that needs escaping, and every channel is written as a float."""
    fields = "".join([f",{name}={value!r}" for name, value in reading.values.items()])
    score = "" if reading.score is None else f",score={reading.score!r}"
    fields += f",{PAUSED_FIELD}=true" * is_paused
    estimated = "true" if reading.estimated else "false"
    time_ns = _nanoseconds(reading.time, number)
    return f"readings,node={reading.node},site={site} estimated={estimated}{fields}{score} {time_ns}"


def incident_line(site: str, incident: Incident, normal: bool) -> str:
    point = Point("incidents").tag("site", site).tag("node", incident.node).tag("kind", incident.kind)
    point.field("id", incident.id).field("closed", incident.closed or 0).field("normal", normal)
    point.field("severity", incident.severity).field("peak", incident.peak and float(incident.peak))
    point.field("channels", ",".join(incident.channels)).field("summary", summary(incident))
    return str(point.time(_nanoseconds(incident.opened, incident.id)).to_line_protocol())


def _nanoseconds(time_ms: int, number: int) -> int:
    """The id fills the digits below a millisecond, so that two readings at one time do not overwrite each other."""
    return time_ms * 1_000_000 + number % 1_000_000


def _time_ns(line: str) -> int:
    return int(line.rpartition(" ")[2])


def _next_pause_s(error: Exception, pause_s: float) -> float:
    headers = getattr(error, "headers", None) or {}
    retry_after = headers.get("Retry-After", "")
    wanted_s = float(retry_after) if retry_after.isdecimal() else 2 * pause_s
    return min(wanted_s, MAX_RETRY_S) or POLL_S / 2


class InfluxForwarder:
    def __init__(self, settings: Influx, site: str, state: State, clock: Clock) -> None:
        self._settings = settings
        self._site = site
        self._state = state
        self._clock = clock
        self.problem: str | None = None
        self.backlog = 0
        self.n_refused = 0
        self._expired_until_ns = -1  # the bucket keeps nothing this old
        self._has_told_of_expired = False
        self._pauses = PausedReadings()
        self.refused_file: Path = state.path / "influx-refused.txt"
        self._client = InfluxDBClient(settings.url, settings.token, timeout=TIMEOUT_MS, ssl_ca_cert=settings.ca_file)
        self._writer = self._client.write_api(SYNCHRONOUS)

    def run(self, stop: threading.Event) -> None:
        with opened(self._state.database) as database, self._client:
            restart_if_moved(database, "influx", f"{self._settings.url} {self._settings.bucket} {self._site}")
            sent = Cursor(database, "readings", "influx", self._clock, from_now=False, save_every_s=SAVE_CURSOR_EVERY_S)
            told = Cursor(database, "events", "influx", self._clock, from_now=False)
            pause_s: float = 0
            while not stop.wait(pause_s):
                try:
                    self._forward(database, sent, told, stop)
                    self.problem = None
                    pause_s = POLL_S
                except (ApiException, HTTPError, OSError) as error:
                    self._complain(error)
                    pause_s = _next_pause_s(error, pause_s)
                self.backlog = sent.backlog()
            sent.save()

    def _forward(self, database: Database, sent: Cursor, told: Cursor, stop: threading.Event) -> None:
        """Incidents go first, and again before each request of readings, so that no backlog holds up an alarm."""
        forward_incidents = partial(self._forward_incidents, database, told)
        forward_incidents()
        for ids, page in readings.pages(database, sent.position, sent.position + min(sent.backlog(), 10**9)):
            entries = zip(ids, page, self._pauses.cover(database, page), strict=True)
            self._write([reading_line(self._site, *entry) for entry in entries], forward_incidents)
            sent.advance(ids[-1])
            if stop.is_set():
                return
        sent.advance(sent.position)

    def _forward_incidents(self, database: Database, told: Cursor) -> None:
        while logged := events.after(database, told.position):
            # Halving reorders lines, so each incident is written once, as it stands last.
            latest = {event.stored.incident.id: event.stored for event in logged}
            self._write([incident_line(self._site, stored.incident, stored.normal) for stored in latest.values()])
            told.advance(logged[-1].id)

    def _write(self, lines: list[str], before_each: Callable[[], None] = lambda: None) -> None:
        """A batch that is refused is halved until the lines at fault are found, the newer half first."""
        batches = [lines]
        is_probed = False
        while batches:
            before_each()
            batch = batches.pop()
            if self._expired_until_ns >= 0:
                batch = [line for line in batch if _time_ns(line) > self._expired_until_ns]
            error = self._try_sending(batch)
            if error is None:
                continue
            answer = f"{error.message} {error.body}"
            is_too_old = bool(_TOO_OLD.search(answer))
            if is_too_old:
                self._note_expired()
                if "partial write" in answer and "conflict" not in answer:  # the server has kept all the others
                    continue
            elif error.status not in REFUSALS:
                raise error
            elif not is_probed:  # a server that refuses every line is set up wrongly, and no line is set aside for that
                self._probe()
                is_probed = True
            if len(batch) > 1:
                batch.sort(key=_time_ns)
                batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            elif is_too_old:
                self._expired_until_ns = _time_ns(batch[0])
            else:
                self._set_aside(batch[0], error)

    def _try_sending(self, lines: list[str]) -> ApiException | None:
        try:
            if lines:
                self._send("\n".join(lines))
        except ApiException as error:
            return error
        return None

    def _note_expired(self) -> None:
        if not self._has_told_of_expired:
            log.info("InfluxDB: points that are older than the bucket's retention are left out")
        self._has_told_of_expired = True

    def try_writing(self) -> str | None:
        """Returns what went wrong, if anything."""
        try:
            self._probe()
        except (ApiException, HTTPError, OSError) as error:
            return self._reason(error)
        return None

    def _probe(self) -> None:
        self._send(f"gateway,site={self._site} checked=true")

    def _send(self, body: str) -> None:
        self._writer.write(self._settings.bucket, self._settings.org, body)

    def _set_aside(self, line: str, error: ApiException) -> None:
        if not self.n_refused:
            log.warning("InfluxDB refused a line; it and any others are kept in %s", self.refused_file)
        self.n_refused += 1
        with suppress(OSError), self.refused_file.open("a", encoding="utf-8") as file:
            if file.tell() < MAX_REFUSED_BYTES:
                file.write(f"# {self._reason(error)}\n{line}\n")

    def _complain(self, error: Exception) -> None:
        if not self.problem:
            log.warning("InfluxDB: %s; readings wait in the store", self._reason(error))
        self.problem = self._reason(error)

    def _reason(self, error: Exception) -> str:
        if not isinstance(error, ApiException):
            return "its certificate is not trusted" if "CERTIFICATE" in str(error) else "it cannot be reached"
        said = " ".join(str(error.message or error.reason).split())[:200]
        return f"it answered {error.status} ({said.replace(self._settings.token or chr(0), '…')})"
