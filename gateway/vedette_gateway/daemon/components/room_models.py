"""Keeps the room model in step with the model store, and records what one in shadow would have said."""

import logging
from collections.abc import Sequence
from copy import copy

from vedette_gateway.commands.types import ReloadModels
from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.detection.detector import Detector
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store.shadow import ScoreTotals
from vedette_gateway.updates.model_store import Outcome
from vedette_models.bundles.feature_sets import RETIRED_ADVICE
from vedette_models.sensor_model import SensorModel

log = logging.getLogger(__name__)

SAVE_SCORES_EVERY_S = 60
LOOK_AT_FILES_EVERY_S = 2


class RoomModels(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._shadow: Detector | None = None
        self._fallback: str | None = None
        self._saves = Every(SAVE_SCORES_EVERY_S, context.clock)
        self._looks = Every(LOOK_AT_FILES_EVERY_S, context.clock)
        self._stamps = context.model_store.file_stamps()

    def start(self, settings: Settings) -> None:
        self._tell_of_retired_model()
        self._check_for_fallback()
        self._load_shadow()

    def stop(self) -> None:
        self.context.loop.with_store(self.context.shadow_scores.save)

    def reload_models(self) -> None:
        pipeline = self.context.pipeline
        model_store = self.context.model_store
        stamps = model_store.file_stamps()
        model = model_store.sensor_model()
        pipeline.commit()
        self._stamps = stamps
        if model.ids != pipeline.model.ids:
            pipeline.use_model(model)
            log.info("The models in use are now %s", ", ".join(model.ids))
        self._check_for_fallback()
        self._load_shadow()
        in_shadow = [slot.shadow for slot in model_store.index().slots.values() if slot.shadow]
        self.context.shadow_scores.forget_others(in_shadow)

    def status(self) -> dict[str, Status]:
        model = self.context.pipeline.model
        problem = "some of its scores were not finite" if self.context.pipeline.has_had_bad_scores else self._fallback
        machines = {"machine_models": Status(", ".join(model.ids[1:]), None)} if model.machines else {}
        return {"room_model": Status(model.id, problem), **machines}

    def tick_store(self) -> None:
        if self._saves.is_due():
            self.context.shadow_scores.save()
        # The page, the commands and the hub go by the files, so what runs must follow them.
        if self._looks.is_due() and (stamps := self.context.model_store.file_stamps()) != self._stamps:
            self.context.execute(ReloadModels())
            self._stamps = stamps

    def committed(self, readings: Sequence[Reading], news: list[Incident]) -> None:
        if not self._shadow:
            return
        copies = [copy(reading) for reading in readings]
        for reading in copies:
            reading.score = None
            reading.late = False
        self._shadow.process(copies)
        scorer = self._shadow.scorer
        for reading in copies:
            if reading.score is not None and (reading.node in scorer.machines or not scorer.model.machines):
                totals = ScoreTotals(1, int(reading.score >= 1), reading.score)
                self.context.shadow_scores.add(scorer.model.ids[-1], reading.node, reading.time, totals)

    def _tell_of_retired_model(self) -> None:
        """Once, at the first start after the upgrade."""
        model_store = self.context.model_store
        index = model_store.index()
        told = {outcome.bundle for outcome in index.outcomes if outcome.result == "retired"}
        for bundle_id in model_store.wanted("sensors"):
            if bundle_id not in told and model_store.is_retired(bundle_id):
                job = "machine's" if model_store.is_machine(bundle_id) else "room"
                message = f"The starter has taken over from the {job} model {bundle_id}: {RETIRED_ADVICE}"
                log.warning(message)
                self.context.pipeline.tell(message)
                model_store.record(
                    Outcome(self.context.clock.wall_ms(), "sensors", bundle_id, "retired", RETIRED_ADVICE)
                )

    def _check_for_fallback(self) -> None:
        model_store = self.context.model_store
        model = self.context.pipeline.model
        self._fallback = None
        for wanted in model_store.wanted("sensors"):
            if wanted not in model.ids and not model_store.is_retired(wanted):
                self._fallback = f"{wanted} is damaged, so {model.id} scores instead; run `vedette model rollback`"

    def _load_shadow(self) -> None:
        wanted = self.context.model_store.index().slots["sensors"].shadow
        running = self._shadow.scorer.model.ids[-1] if self._shadow else None
        if wanted != running:
            model = self.context.model_store.load(wanted, SensorModel)
            self._shadow = self.context.pipeline.copy_detector(model) if model else None
