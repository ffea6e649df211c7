"""What the gateway has to say of itself. A message is kept until every recipient has it."""

from typing import NamedTuple

from vedette_gateway.store.database import Database


class Message(NamedTuple):
    time: int
    text: str


def add_message(database: Database, message: Message) -> None:
    database.execute("INSERT INTO messages (time, text) VALUES (?, ?)", message)


def remove_message(database: Database, message: Message) -> None:
    database.execute("DELETE FROM messages WHERE time = ? AND text = ?", message)


def waiting_messages(database: Database) -> list[Message]:
    """Oldest first."""
    return [Message(*row) for row in database.execute("SELECT time, text FROM messages ORDER BY id")]
