"""What the store keeps of the settings: the text of the last good ones, and a log of the changes."""

import logging

import msgspec

from vedette_gateway.settings.editable import Editable
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import journal
from vedette_gateway.store.cursors import fingerprint
from vedette_gateway.store.database import Database
from vedette_gateway.store.documents import load_document, save_document
from vedette_gateway.store.journal import SettingsChange
from vedette_gateway.wording.settings import describe_changes

log = logging.getLogger(__name__)


def record_settings(database: Database, text: str, settings: Settings, now_ms: int) -> None:
    """Inside a transaction. It writes nothing if nothing has changed."""
    if load_document(database, "settings") != text.encode():
        save_document(database, "settings", text.encode())
    editable = Editable.of(settings)
    fingerprints = _fingerprints(settings)
    last = next(iter(journal.settings_changes(database, limit=1)), None)
    changes = describe_changes(last.editable if last else Editable(), editable)
    if last:
        changes += [f"`{name}` changed" for name in fingerprints if fingerprints[name] != last.fingerprints.get(name)]
    if changes or not last or last.editable != editable:
        journal.add_settings_change(database, SettingsChange(now_ms, changes, editable, fingerprints))
        for change in changes if last else []:
            log.info("Settings: %s", change)


def _fingerprints(settings: Settings) -> dict[str, str]:
    sections = msgspec.to_builtins(settings)
    del sections["notify"]["routes"]
    return {
        name: fingerprint(repr(content)) for name, content in sections.items() if name not in Editable.__struct_fields__
    }
