"""Records that are saved whole. The store does not look inside."""

from typing import Literal

from vedette_gateway.store.database import Database

Name = Literal["settings", "told"]


def load_document(database: Database, name: Name) -> bytes | None:
    row = database.execute("SELECT CAST(content AS BLOB) FROM documents WHERE name = ?", (name,)).fetchone()
    return row[0] if row else None


def save_document(database: Database, name: Name, content: bytes) -> None:
    database.execute("INSERT OR REPLACE INTO documents VALUES (?, ?)", (name, content))
