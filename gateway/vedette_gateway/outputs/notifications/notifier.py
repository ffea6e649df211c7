"""Looks at how things stand, and sends each recipient what it lacks. It owns the ledger, and runs on the main loop."""

from concurrent import futures
from datetime import timedelta
from functools import partial
from math import inf

from vedette_gateway.outputs.notifications.cases import Case, current_cases
from vedette_gateway.outputs.notifications.compose import compose, rank
from vedette_gateway.outputs.notifications.from_cursors import fill_ledger
from vedette_gateway.outputs.notifications.ledger import Ledger, Told
from vedette_gateway.outputs.notifications.line import Line
from vedette_gateway.outputs.notifications.news import News, Stamp, news_for, note_told, stamp_of
from vedette_gateway.outputs.notifications.pictures import Pictures
from vedette_gateway.outputs.notifications.routing import Routing
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.settings.calendar import local
from vedette_gateway.settings.schema import Notify
from vedette_gateway.store import incidents
from vedette_gateway.store.database import Database, transaction
from vedette_gateway.store.documents import load_document, save_document
from vedette_gateway.store.messages import remove_message
from vedette_gateway.store.old_tellings import drop_old_tellings, load_old_tellings
from vedette_gateway.times import HOUR_MS, Clock
from vedette_gateway.wording.stories import stories

LOOK_EVERY_S = 1
IDLE_LOOK_EVERY_S = 2
MIN_CLOCK_STEP_MS = 10_000


class Notifier:
    def __init__(self, pipeline: Pipeline, database: Database, clock: Clock, pictures: Pictures) -> None:
        self._pipeline = pipeline
        self._database = database
        self._clock = clock
        self._pictures = pictures
        self._addresses = Notify()
        self._lines: dict[str, Line] = {}  # by recipient's key
        self._cases: list[Case] = []
        self._seen_s: dict[Stamp, float] = {}
        self._look_at_s = -inf
        self._has_looked = False  # since the last save
        self._has_ended_mutes = False
        self._unsaved_step_ms = 0  # by which the clock was set back, and the stored mutes have not been
        self._clock_offset_ms = self._offset_ms()
        saved = load_document(database, "told")
        self._ledger = Ledger.decode(saved) if saved else Ledger()
        self._saved = self._ledger.encode()
        self._ledger.set_clock_back(0, clock.wall_ms())
        self._old_tellings = load_old_tellings(database)

    @property
    def n_recipients(self) -> int:
        return len(self._lines)

    def failing(self) -> list[str]:
        """The recipients' names. Any thread may ask."""
        now_s = self._clock.monotonic_s()
        return [line.recipient.name for line in self._lines.values() if line.keeps_failing(now_s)]

    def look_soon(self) -> None:
        self._look_at_s = -inf

    def turn(self, page: str | None, is_store_failing: bool) -> None:
        """It writes nothing, so alarms do not wait for the store. `page` is the address that links begin with."""
        now_s = self._clock.monotonic_s()
        self._follow_clock()
        self._collect()
        if now_s < self._look_at_s:
            return
        self._follow_addresses()
        self._look(is_store_failing)
        self._send(page)
        self._look_at_s = now_s + (LOOK_EVERY_S if self._cases else IDLE_LOOK_EVERY_S)

    def save(self) -> None:
        """With the ledger goes the end of each case that everyone has had to its end."""
        if not self._has_looked or self._pipeline.has_news:  # which must be in the store first
            return
        finished = self._finished()
        content = self._ledger.encode()
        if finished or content != self._saved or self._unsaved_step_ms or self._has_ended_mutes:
            with transaction(self._database):
                self._write(content, finished)
            self._saved = content
            self._unsaved_step_ms = 0
            keys = {case.incident.key for case in finished}
            self._cases = [case for case in self._cases if case.incident.key not in keys]
        self._has_looked = False

    def finish_sending(self, wait_s: float) -> None:
        futures.wait([line.answer for line in self._lines.values() if line.answer], wait_s)
        self._collect()

    def _write(self, ledger: bytes, finished: list[Case]) -> None:
        database = self._database
        save_document(database, "told", ledger)
        drop_old_tellings(database)
        for case in finished:
            if case.message:
                remove_message(database, case.message)
            else:
                incidents.set_held(database, case.incident.id, False)
        if self._unsaved_step_ms:
            incidents.shift_mutes(database, -self._unsaved_step_ms)
        if self._has_ended_mutes:
            incidents.end_mutes(database, self._clock.wall_ms())

    def _finished(self) -> list[Case]:
        needed = {case.outlasted_by for case in self._cases if not self._is_told_to_its_end(case)}
        return [case for case in self._cases if self._is_told_to_its_end(case) and case.incident.key not in needed]

    def _is_told_to_its_end(self, case: Case) -> bool:
        if case.is_open:
            return False
        words = self._ledger.words(case.incident.key)
        is_told = bool(words) and all(word.is_closed for word in words)
        return is_told or case.has_untold_ending or not self._lines

    def _follow_clock(self) -> None:
        offset_ms = self._offset_ms()
        step_ms = self._clock_offset_ms - offset_ms
        self._clock_offset_ms = offset_ms
        if step_ms >= MIN_CLOCK_STEP_MS:
            self._ledger.set_clock_back(step_ms, self._clock.wall_ms())
            self._unsaved_step_ms += step_ms
            self.look_soon()

    def _offset_ms(self) -> int:
        return self._clock.wall_ms() - round(self._clock.monotonic_s() * 1000)

    def _follow_addresses(self) -> None:
        notify = self._pipeline.settings.notify
        if (notify.urls, notify.recipients) != (self._addresses.urls, self._addresses.recipients):
            from vedette_gateway.outputs.notifications.recipients import recipients  # Apprise, which many do without

            self._addresses = notify
            self._lines = {one.key: self._lines.get(one.key) or Line(one) for one in recipients(notify)}
        told = self._ledger.told
        self._ledger.told = {key: told.get(key) or Told(self._digest_day()) for key in self._lines}

    def _collect(self) -> None:
        for key, line in self._lines.items():
            if letter := line.collect(self._clock.monotonic_s()):
                note_told(self._ledger.told[key], letter.news, self._cases, self._clock.wall_ms())
                self._has_looked = True
                self.look_soon()

    def _look(self, is_store_failing: bool) -> None:
        now_ms = self._clock.wall_ms()
        now_s = self._clock.monotonic_s()
        mutes = incidents.muted(self._database, incidents.MUTE_HAS_ENDED)
        lasting = {topic: mute for topic, mute in mutes.items() if mute.muted_until - self._unsaved_step_ms > now_ms}
        self._has_ended_mutes = len(lasting) < len(mutes)
        self._cases = current_cases(self._pipeline, lasting, is_store_failing)
        self._seen_s = {stamp: self._seen_s.get(stamp, now_s) for stamp in map(stamp_of, self._cases)}
        self._ledger.keep_only({case.incident.key for case in self._cases})
        self._has_looked = True
        if not self._lines:
            return
        names = {key: line.recipient.routed_as for key, line in self._lines.items()}
        unreachable = {key for key, line in self._lines.items() if line.is_unreachable(now_s)}
        routing = Routing(self._pipeline.settings, names, unreachable, now_ms)
        if self._old_tellings:
            fill_ledger(self._ledger, self._old_tellings, self._cases, routing, names)
            self._old_tellings = None
        digest_day = self._digest_day()
        for case in self._cases:
            routing.address(case, self._ledger, digest_day)

    def _send(self, page: str | None) -> None:
        settings = self._pipeline.settings
        notify = settings.notify
        now_ms = self._clock.wall_ms()
        troubles = stories([case.incident for case in self._cases if case.is_open], settings)
        write = partial(compose, settings, page, troubles=troubles, picture_of=self._pictures.ready)
        to_draw: list[News] = []
        for key, line in self._lines.items():
            told = self._ledger.told[key]
            digest_day = self._digest_day()
            waiting = news_for(told, self._cases, digest_day, notify.repeat_hours * HOUR_MS, now_ms)
            to_draw += sorted(waiting, key=rank) if line.recipient.takes_pictures else []
            if all(news.incident.severity == "alarm" for news in waiting):
                told.digest_day = digest_day
            if letter := line.send_next(waiting, self._seen_s, notify.gather_seconds, write, self._clock.monotonic_s()):
                for news in letter.news:
                    if news.is_all_clear:  # it may arrive although no answer does
                        told.note_all_clear(news.incident)
        self._pictures.prepare(to_draw, settings, now_ms)

    def _digest_day(self) -> int:
        """It turns at the digest's hour."""
        settings = self._pipeline.settings
        now = local(self._clock.wall_ms(), settings.zone())
        return (now - timedelta(hours=settings.notify.digest_hour)).toordinal()
