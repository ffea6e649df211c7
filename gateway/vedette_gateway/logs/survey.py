"""What has been decided and noticed about a file. A long one is judged on a sample, and then read piece by piece."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Decision = TypeVar("Decision")


class Survey:
    def __init__(self) -> None:
        self.is_judging = True  # these rows stand for the whole file, and so may get it refused
        self.carried: dict[str, Any] = {}  # from one piece to the next
        self._decisions: dict[Hashable, Any] = {}
        self._notes: dict[Hashable, tuple[Callable[[int], str], int]] = {}

    def once(self, question: Hashable, decide: Callable[[], Decision]) -> Decision:
        """Decided on the first rows that raise the question, and the same for all after them."""
        if question not in self._decisions:
            self._decisions[question] = decide()
        decision: Decision = self._decisions[question]
        return decision

    def has_decided(self, question: Hashable) -> bool:
        return question in self._decisions

    def start_reading(self) -> None:
        """After a sample, whose rows will come again."""
        self.is_judging = False
        self.carried.clear()
        self._notes.clear()

    def say(self, note: str, topic: Hashable = None) -> None:
        """It takes the place of an earlier note on its topic."""
        self._notes[topic or note] = (lambda _: note), 1

    def count(self, topic: Hashable, amount: int, wording: Callable[[int], str]) -> None:
        """The first wording stays, since it may name the first case."""
        if amount:
            wording, before = self._notes.get(topic, (wording, 0))
            self._notes[topic] = wording, before + amount

    def skip(self, n_rows: int, reason: str, example: str = "") -> None:
        self.count(
            reason, n_rows, lambda total: f"skipped {total:,} {'row' if total == 1 else 'rows'} {reason}{example}"
        )

    def notes(self) -> list[str]:
        return [wording(total) for wording, total in self._notes.values()]
