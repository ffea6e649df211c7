"""The text of the last settings that worked, which stands in for a damaged file."""

import logging
from contextlib import suppress
from pathlib import Path

from vedette_gateway.settings.load import SettingsError, load_settings
from vedette_gateway.settings.schema import Settings
from vedette_gateway.settings.source import SettingsSource
from vedette_gateway.state import State
from vedette_gateway.store.database import Database, StoreError, opened_unmigrated
from vedette_gateway.store.documents import load_document
from vedette_models.errors import VedetteError, explain

log = logging.getLogger(__name__)


def last_good_text(database: Database, source: SettingsSource) -> str | None:
    """None before the first start, and if this version cannot read it."""
    content = load_document(database, "settings")
    if content is None:
        return None
    try:
        source.parse(text := content.decode())
    except (SettingsError, UnicodeDecodeError):
        return None
    return text


def usable_settings(state: State, source: SettingsSource) -> tuple[Settings, str | None]:
    """Those that a start of the gateway would go on with, and why they are not the file's."""
    good_text = None
    with suppress(StoreError), opened_unmigrated(state.database) as database:  # there may be no store yet
        good_text = last_good_text(database, source)
    try:
        return source.parse(source.read_undamaged(good_text, is_start=True)), None
    except (VedetteError, OSError) as error:
        if not good_text:
            raise
        return source.parse(good_text), f"{explain(error)}. The last good settings are used"


def command_settings(state: State, config: Path | None = None) -> Settings:
    """For a command beside the daemon. A file that is named is taken as it is."""
    if config:
        return load_settings(config)
    settings, damage = usable_settings(state, SettingsSource(state.settings_file))
    if damage:
        log.warning("%s", damage)
    return settings
