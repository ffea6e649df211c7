"""The steps from one format of the store to the next. Step N takes format N - 1 to N, inside one transaction.

A step is SQL, Python or both. It uses no record of today's code, since those change and a step must not. Steps add
columns at the end and keep the tables in place: a repair relies on every store having the same layout of pages.
"""

import sqlite3
from collections.abc import Callable
from pathlib import Path

from vedette_gateway.store.migrations.typed_incidents import type_incidents

Step = Callable[[sqlite3.Connection], None]


def _run_script(database: sqlite3.Connection, name: str) -> None:
    # Not `executescript`, which would commit the step's transaction.
    for statement in Path(__file__).with_name(name).read_text().split(";\n"):
        database.execute(statement)


def _to_format_1(database: sqlite3.Connection) -> None:
    _run_script(database, "1.sql")


def _to_format_2(database: sqlite3.Connection) -> None:
    _run_script(database, "2.sql")
    type_incidents(database)


def _to_format_3(database: sqlite3.Connection) -> None:
    _run_script(database, "3.sql")


def _to_format_4(database: sqlite3.Connection) -> None:
    _run_script(database, "4.sql")


def _to_format_5(database: sqlite3.Connection) -> None:
    _run_script(database, "5.sql")


STEPS: tuple[Step, ...] = (_to_format_1, _to_format_2, _to_format_3, _to_format_4, _to_format_5)
