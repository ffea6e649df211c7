"""Watches packets on the traffic thread, and hands what it finds to the main loop."""

import threading
from collections.abc import Callable
from functools import partial
from math import inf

from msgspec.structs import replace

from vedette_gateway.daemon.context import Context
from vedette_gateway.daemon.traffic_samples import RowSample
from vedette_gateway.records.device import Device
from vedette_gateway.records.evidence import Party, with_parties
from vedette_gateway.records.incident import Incident
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.store import devices
from vedette_gateway.store.database import opened
from vedette_gateway.store.shadow import ScoreTotals
from vedette_gateway.store.traffic import SAMPLE_MS, SAMPLE_ROWS, ordinary_rows, save_sample
from vedette_gateway.traffic.addresses import hardware_from_text
from vedette_gateway.traffic.monitor import Monitor
from vedette_gateway.traffic.watcher import Watcher
from vedette_models.bundles.file import load_bundle, starter_path
from vedette_models.traffic import cic, hosts
from vedette_models.traffic.classifier import MIN_SITE_ROWS
from vedette_models.traffic.packets import Packets

# Between writes of the list of devices, which spare the SD card.
NEWS_S = 10  # if it has a new device, name or address
LAST_SEEN_S = 600
HABITS_S = 6 * 3600
THRESHOLD_S = 3600
THRESHOLD_ROWS = 3000  # about a day's


class LiveTraffic:
    """Made on the main loop."""

    def __init__(self, context: Context, interface: str) -> None:
        self.models_changed = threading.Event()
        self._context = context
        self._interface = interface
        clock = context.clock
        database = context.database
        self._news = Every(NEWS_S, clock)
        self._last_seen = Every(LAST_SEEN_S, clock)
        self._habits = Every(HABITS_S, clock)
        self._thresholds = Every(THRESHOLD_S, clock)
        self._sampling = Every(SAMPLE_MS / 1000, clock)
        for chore in (self._last_seen, self._habits, self._sampling):
            chore.is_due()  # the first is due after a whole interval
        self._samples = {
            hosts.NAME: RowSample(SAMPLE_ROWS[hosts.NAME], len(hosts.COLUMNS)),
            cic.NAME: RowSample(SAMPLE_ROWS[cic.NAME], len(cic.COLUMNS)),
        }
        self._frame_features = cic.CicFeatures()
        watcher, self._benchmark = self._load_active()
        self._monitor = Monitor(watcher, devices.all_devices(database), devices.load_habits(database))
        self._note_labels()
        self._shadow = self._load_shadow()

    @property
    def n_skipped(self) -> int:
        return self._monitor.watcher.n_skipped

    def take(self, packets: Packets, now_s: float) -> None:
        if self.models_changed.is_set():
            self.models_changed.clear()
            self._reload_models()
        if self._thresholds.is_due():
            self._set_thresholds()
        changes = self._monitor.feed(packets, now_s)
        if self._benchmark:
            changes += map(self._monitor.name_parties, self._benchmark.feed(packets, now_s))
        if changes:
            self._context.inbox.post(partial(self._raise, changes))
        now_ms = int(now_s * 1000)
        if self._shadow:
            self._shadow.feed(packets, now_s)
            self._record_shadow(self._shadow, now_ms)
        self._sample(packets, now_ms)
        if self._last_seen.is_due() or (self._monitor.inventory.has_news and self._news.is_due()):
            self._context.inbox.post(self.saving(with_habits=self._habits.is_due()))

    def saving(self, with_habits: bool) -> Callable[[], None]:
        """Work for the main loop: to store the devices as they are now."""
        self._monitor.inventory.has_news = False
        habits = self._monitor.encode_habits() if with_habits else {}
        return partial(self._save, self._monitor.devices(), habits)

    def _save(self, listed: list[Device], habits: dict[str, bytes]) -> None:
        self._note_labels()
        devices.save_devices(self._context.database, listed, habits)

    def _note_labels(self) -> None:
        labelled = devices.labelled(self._context.database)
        self._monitor.inventory.labelled = frozenset(map(hardware_from_text, labelled))

    def _load_active(self) -> tuple[Watcher, Watcher | None]:
        """A benchmark's model raises only notices, so the starter runs beside it for the alarms."""
        active = self._context.model_store.active("traffic", Watcher)
        if active.feature_set == hosts.NAME:
            return active, None
        return Watcher(load_bundle(starter_path("traffic"))), active

    def _load_shadow(self) -> Watcher | None:
        model_store = self._context.model_store
        return model_store.load(model_store.index().slots["traffic"].shadow, partial(Watcher, shadow=True))

    def _reload_models(self) -> None:
        watcher, benchmark = self._load_active()
        ended = []
        if not _is_same(watcher, self._monitor.watcher):
            ended += self._monitor.swap_watcher(watcher)
        if not _is_same(benchmark, self._benchmark):
            ended += map(self._monitor.name_parties, self._benchmark.finish(close=True)) if self._benchmark else []
            self._benchmark = benchmark
        unwatched = [replace(change, ending="unwatched") for change in ended]
        self._context.inbox.post(partial(self._raise, unwatched))
        if not _is_same(shadow := self._load_shadow(), self._shadow):
            self._shadow = shadow
        self._thresholds.make_due()

    def _set_thresholds(self) -> None:
        """A benchmark's model raises nothing until the site's own rows can say what is high here."""
        watchers = [
            watcher for watcher in (self._benchmark, self._shadow) if watcher and watcher.feature_set == cic.NAME
        ]
        if not watchers:
            return
        with opened(self._context.state.database) as database:
            rows = ordinary_rows(database, cic.NAME)
        for watcher in watchers:
            if rows is not None and len(rows) >= MIN_SITE_ROWS:
                watcher.threshold = watcher.model.site_threshold(rows[-THRESHOLD_ROWS:], cic.COLUMNS)
            elif not watcher.shadow:
                watcher.threshold = inf

    def _record_shadow(self, shadow: Watcher, now_ms: int) -> None:
        scores = shadow.latest.scores
        if len(scores):
            totals = ScoreTotals(len(scores), int((scores >= shadow.threshold).sum()), float(scores.max()))
            add = partial(self._context.shadow_scores.add, shadow.model_id, self._interface, now_ms, totals)
            self._context.inbox.post(add)

    def _sample(self, packets: Packets, now_ms: int) -> None:
        rows, scores = self._monitor.watcher.latest
        self._samples[hosts.NAME].add(rows.values, scores)
        if len(packets):
            self._samples[cic.NAME].add(self._frame_features.feed(packets).values)
        if not self._sampling.is_due():
            return
        for feature_set, sample in self._samples.items():
            if len(drawn := sample.take()):
                self._context.inbox.post(partial(save_sample, self._context.database, now_ms, feature_set, drawn))

    def _raise(self, changes: list[Incident]) -> None:
        """On the main loop."""
        for change in changes:
            self._context.pipeline.report(replace(change, evidence=with_parties(change.evidence, self._with_label)))

    def _with_label(self, party: Party) -> Party:
        return replace(party, name=devices.label_of(self._context.database, party.hardware) or party.name)


def _is_same(one: Watcher | None, other: Watcher | None) -> bool:
    return bool(one and other and one.model_id == other.model_id)
