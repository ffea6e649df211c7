"""The one way in which the settings change: check, prepare, swap, and journal last.

The settings in force are the pipeline's, and every other part reads them from there. Their text is kept in the store,
so that a gateway whose file is damaged goes on watching with them.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.daemon.settings_journal import record_settings
from vedette_gateway.daemon.supervisor import Supervisor
from vedette_gateway.outputs.losses import warn_of_losses
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.settings.load import check_house_broker
from vedette_gateway.settings.schema import Settings
from vedette_gateway.settings.source import SettingsSource
from vedette_gateway.store.database import Database
from vedette_gateway.store.last_good import last_good_text
from vedette_models.errors import VedetteError, explain
from vedette_models.files import write_atomically

log = logging.getLogger(__name__)

CHECK_EVERY_S = 1
TELL_AFTER_S = 600  # whoever is editing has seen the page by then, or has gone away


def last_good_settings(source: SettingsSource, database: Database) -> Settings:
    """What the stored incidents were raised under. The file counts as a change of them."""
    text = last_good_text(database, source)
    return source.parse(source.read() if text is None else text)


class SettingsKeeper(DaemonComponent):
    def __init__(self, context: Context, supervisor: Supervisor, source: SettingsSource) -> None:
        super().__init__(context)
        self._supervisor = supervisor
        self._source = source
        self._text = last_good_text(context.database, source)  # of the settings in force
        self._checks = Every(CHECK_EVERY_S, context.clock)
        self._seen: bytes | None = None
        self._tried: bytes | None = None
        self._problem: str | None = None
        self._tell_at_s: float | None = None

    def start_components(self) -> None:
        try:
            self._change(self._source.read_undamaged(self._text, is_start=True))
        except (VedetteError, OSError) as error:
            self._tried = self._content()
            if not self._text or self._tried == self._text.encode():
                raise
            self._supervisor.switch_to(self.context.settings)
            self._refuse(error, tell_after_s=0)

    def reload(self) -> None:
        """On the owner's word, so whatever the file has lost is meant. If this raises, nothing has changed."""
        self._change(self._source.read())

    def edit(self, change: Callable[[str], str]) -> None:
        """Of the file's text. If this raises, nothing has changed."""
        text = self._source.read()
        if self._source.parse(text) != self.context.settings:
            raise VedetteError(
                f"{self._source.file.name} is damaged, or has only just been changed; look at it, and try again"
            )
        self._change(change(text), is_to_be_written=True)

    def restore(self) -> None:
        """Writes the settings in force to the file, and keeps what it held beside it."""
        file = self._source.file
        content = self._content()
        text = self._text or ""
        if content and content != text.encode():
            write_atomically(file.with_name(f"{file.name}.refused"), content, secret=True)
        self._change(text, is_to_be_written=True)

    def status(self) -> dict[str, Status]:
        return {"settings": Status(problem=self._problem)}

    def tick(self) -> None:
        if not self._checks.is_due():
            return
        content = self._content()
        if content == self._seen and content != self._tried:  # an editor may be half way through saving
            try:
                self._change(self._source.read_undamaged(self._text, is_start=False))
            except (VedetteError, OSError) as error:
                self._refuse(error, TELL_AFTER_S)
            self._tried = content
        self._seen = content
        if self._tell_at_s is not None and self.context.clock.monotonic_s() >= self._tell_at_s:
            self._tell_at_s = None
            self.context.pipeline.tell(f"The settings file needs a look: {self._problem}")

    def _change(self, text: str, is_to_be_written: bool = False) -> None:
        context = self.context
        old = context.settings
        new = self._checked(text)
        try:
            self._supervisor.switch_to(new)
            if is_to_be_written:
                write_atomically(self._source.file.resolve(), text.encode(), secret=True)  # a link stays a link
            else:
                self._source.keep_private(text)
        except (VedetteError, OSError):
            if self._supervisor.has_run:
                self._supervisor.switch_to(old)
            raise
        # From here on nothing can fail, and nothing waits for the store.
        context.pipeline.apply(new, partial(record_settings, text=text, settings=new, now_ms=context.clock.wall_ms()))
        self._text = text
        self._tried = text.encode() or self._content()
        self._problem = None
        self._tell_at_s = None
        warn_of_losses(context.pipeline, old, new)
        if not context.loop.store_problem:  # with the detector's state, or a crash would redo old readings under these
            pipeline = context.pipeline
            context.loop.with_store(pipeline.checkpoint if pipeline.checkpoint_is_due() else pipeline.commit)

    def _checked(self, text: str) -> Settings:
        settings = self._source.parse(text)
        check_house_broker(settings)
        if settings.notify.has_recipients:
            from vedette_gateway.outputs.notifications.recipients import recipients  # Apprise, which many do without

            recipients(settings.notify)
        return settings

    def _content(self) -> bytes | None:
        with suppress(OSError):
            return self._source.file.read_bytes()
        return None

    def _refuse(self, error: Exception, tell_after_s: float) -> None:
        self._problem = (
            f"{explain(error)}. The gateway goes on with the last good settings;"
            " `vedette reload --restore` writes them back to the file"
        )
        log.warning("The settings file is refused: %s", self._problem)
        if self._tell_at_s is None:  # further damage does not put it off
            self._tell_at_s = self.context.clock.monotonic_s() + tell_after_s
