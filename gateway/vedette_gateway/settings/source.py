"""Where a running gateway's settings come from, and how a file that has lost its content is told from an edit."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from vedette_gateway.settings.load import keep_private, read_text, settings_from
from vedette_gateway.settings.schema import Settings


class SettingsSource(NamedTuple):
    file: Path
    override: Callable[[Settings], Settings] = lambda settings: settings  # what the command line sets instead
    must_exist: bool = False

    def read(self) -> str:
        return read_text(self.file) if self.must_exist or self.file.exists() else ""

    def parse(self, text: str) -> Settings:
        return self.override(settings_from(text, self.file))

    def keep_private(self, text: str) -> None:
        if text:
            keep_private(self.file, settings_from(text, self.file))


def sign_of_damage(text: str, good_text: str, file: Path, is_start: bool) -> str | None:
    """For a file that is valid. A running gateway has seen it being saved, and so is slower to doubt it."""
    new = settings_from(text, file)
    good = settings_from(good_text, file)
    if new == good:
        return None
    if new == Settings() and (is_start or not text.strip()):
        return "is empty or gone"
    loses_recipients = good.notify.has_recipients and not new.notify.has_recipients
    if good_text.startswith(text) and (is_start or loses_recipients or not text.endswith("\n")):
        return "is cut short"
    return "names nobody to tell" if is_start and loses_recipients else None
