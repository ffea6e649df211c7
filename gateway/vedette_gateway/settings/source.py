"""Where a running gateway's settings come from, and how a file that has lost its content is told from an edit."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from vedette_gateway.settings.cuts import ends_within_value, has_lost_lines
from vedette_gateway.settings.load import SettingsError, keep_private, read_text, settings_from
from vedette_gateway.settings.schema import Settings


class SettingsSource(NamedTuple):
    file: Path
    override: Callable[[Settings], Settings] = lambda settings: settings  # what the command line sets instead
    must_exist: bool = False

    def read(self) -> str:
        return read_text(self.file) if self.must_exist or self.file.exists() else ""

    def read_undamaged(self, good_text: str | None, is_start: bool) -> str:
        text = self.read()
        if good_text and (damage := _sign_of_damage(text, good_text, self.file, is_start)):
            raise SettingsError(f"{self.file} {damage}; if you mean that, run `vedette reload`")
        return text

    def parse(self, text: str) -> Settings:
        return self.override(settings_from(text, self.file))

    def keep_private(self, text: str) -> None:
        if text:
            keep_private(self.file, settings_from(text, self.file))


def _sign_of_damage(text: str, good_text: str, file: Path, is_start: bool) -> str | None:
    """For a file that is valid. A running gateway has seen it being saved, and so is slower to doubt it."""
    new = settings_from(text, file)
    good = settings_from(good_text, file)
    if new == good:
        return None
    if new == Settings() and (is_start or not text.strip()):
        return "is empty or gone"
    loses_recipients = good.notify.has_recipients and not new.notify.has_recipients
    is_short = has_lost_lines(text, good_text)
    if is_short and (is_start or loses_recipients):
        return "is cut short"
    may_be_edit = not (is_start or is_short or good_text.endswith("\n"))  # by an editor that adds no newline
    if ends_within_value(text, good_text) and not may_be_edit:
        return "is cut short"
    return "names nobody to tell" if is_start and loses_recipients else None
