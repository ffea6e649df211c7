"""Puts a model in use once it has done well in shadow for a week."""

import logging
import sqlite3
import threading
from contextlib import suppress

from vedette_gateway.commands.requests import send
from vedette_gateway.commands.types import ReloadModels
from vedette_gateway.daemon.context import DaemonComponent
from vedette_gateway.settings.schema import Settings
from vedette_models.errors import VedetteError

log = logging.getLogger(__name__)

CHECK_EVERY_S = 3600


class Promotion(DaemonComponent):
    def started_with(self, settings: Settings) -> object:
        return settings.models

    def start(self, settings: Settings) -> None:
        if not settings.models.shadow:
            self.workers.start("model promotion", self._work)

    def promote_due(self) -> None:
        if not self.context.model_store.due_for_promotion(self.context.clock.wall_ms()):
            return
        from vedette_gateway.updates.install import promote

        for outcome in promote(self.context.state, self.context.clock):
            log.info("The %s model in shadow: %s; %s", outcome.kind, outcome.result, outcome.reason)
        with suppress(VedetteError):  # the request stays, and is served once the loop gets to it
            send(self.context.state, ReloadModels())

    def _work(self, stop: threading.Event) -> None:
        """In a thread of its own, since a trial may take minutes."""
        while not stop.wait(CHECK_EVERY_S):
            try:
                self.promote_due()
            except (VedetteError, OSError, sqlite3.Error) as error:
                log.error("The model in shadow could not be tried, and will be again in an hour: %s", error)
