"""An import that waits beside the store, in a store of its own, until the gateway takes it in."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vedette_gateway.store import reconstructions, sealed
from vedette_gateway.store.database import (
    Database,
    StoreError,
    damage_marker,
    get_number,
    newest_id,
    opened,
    set_number,
    used_bytes,
)


def staged_path(folder: Path) -> Path:
    return folder / "import.sqlite"


@contextmanager
def opened_staged(path: Path) -> Iterator[Database]:
    """Unlike the store, it is never repaired."""
    try:
        with opened(path) as staged:
            yield staged
    except StoreError as error:
        if not damage_marker(path).exists():
            raise
        damage_marker(path).unlink()
        raise StoreError(f"{path} is damaged; delete it, and import again") from error


def was_taken(database: Database, staged: Database) -> bool:
    """The gateway may have been killed before it could delete the file."""
    return get_number(database, "last_import") == get_number(staged, "import")


def take_readings(database: Database, staged: Database) -> int:
    """Inside a transaction, with the whole log sealed. Returns the last id that it gave out."""
    offset = newest_id(database, "readings")
    query = (
        "SELECT id + ?1, segment + ?1, node, day, first_ms, last_ms, n_readings, usual, content FROM sealed ORDER BY id"
    )
    sealed.insert(database, staged.execute(query, (offset,)))
    reconstructions.copy(staged, database, offset)
    last_id = offset + newest_id(staged, "readings")
    set_number(database, "sealed", last_id)
    set_number(database, "steady_bytes", used_bytes(database))
    set_number(database, "last_import", get_number(staged, "import"))
    return last_id
