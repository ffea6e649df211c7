"""The way to one recipient: one letter at a time, tried again until it is taken. None can block a later one."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, NamedTuple

from vedette_gateway.outputs.notifications.compose import Letter, Style, rank
from vedette_gateway.outputs.notifications.news import News, Stamp

if TYPE_CHECKING:
    from vedette_gateway.outputs.notifications.recipients import Recipient

log = logging.getLogger(__name__)

MAX_GATHER_FACTOR = 3  # a steady stream of alarms is cut off after so many gathering times
SILENT_GATHER_FACTOR = 8  # nodes that lose power together are missed up to a period apart
# Services give no usable reason for a refusal. So the tries of one round get shorter, down to the size of an SMS.
ROUND_CHARS = (1000, 1000, 400, 120, 120)
RETRY_S = 1  # within a round
FIRST_PAUSE_S = 8  # between rounds
MAX_PAUSE_S = 60
BARE_AFTER_REFUSALS = 3
UNREACHABLE_AFTER_S = 15  # with nothing taken; then its alarms go to the others too
FAILING_AFTER_S = 30
GIVE_UP_AFTER_S = 120  # on an answer that trickles

Compose = Callable[[Sequence[News], Style], Letter]


class _Sending(NamedTuple):
    letter: Letter
    is_short: bool
    since_s: float
    answer: Future[bool]


class Line:
    """Used on the main loop. Only the sending itself has a thread."""

    def __init__(self, recipient: "Recipient") -> None:
        self.recipient = recipient
        self._sending: _Sending | None = None
        self._failed: set[Stamp] = set()
        self._n_failures = 0  # since nothing was left that had failed
        self._n_retries = 0
        self._retry_at_s = 0.0
        self._stuck_since_s: float | None = None
        self._has_taken_any = False  # since the failures began
        self._n_short_tries: Counter[Stamp] = Counter()
        self._n_refusals: Counter[Stamp] = Counter()  # of it alone and in short, while other letters were taken

    @property
    def answer(self) -> Future[bool] | None:
        """To the letter that is on its way."""
        return self._sending.answer if self._sending else None

    def is_unreachable(self, now_s: float) -> bool:
        return self._is_stuck_for(UNREACHABLE_AFTER_S, now_s)

    def keeps_failing(self, now_s: float) -> bool:
        return self._is_stuck_for(FAILING_AFTER_S, now_s)

    def collect(self, now_s: float) -> Letter | None:
        """The letter that has been taken meanwhile."""
        sending = self._sending
        if sending is None or not (sending.answer.done() or now_s - sending.since_s >= GIVE_UP_AFTER_S):
            return None
        self._sending = None
        if sending.answer.done() and sending.answer.result():
            self._has_taken_any = True
            self._stuck_since_s = None
            self._failed -= {news.stamp for news in sending.letter.news}
            return sending.letter
        self._note_failure(sending, now_s)
        return None

    def send_next(
        self, waiting: Sequence[News], seen_s: Mapping[Stamp, float], gather_s: float, compose: Compose, now_s: float
    ) -> Letter | None:
        """What has not been tried goes first. `seen_s` says since when each piece of news has been true."""
        if self._sending:
            return None
        self._keep_failures({news.stamp for news in waiting})
        fresh = sorted((news for news in waiting if news.stamp not in self._failed), key=rank)
        if fresh and _is_gathered(fresh, seen_s, gather_s, now_s):
            letter = compose(fresh, Style(ROUND_CHARS[0], has_picture=self.recipient.takes_pictures))
            is_short = False
        elif self._failed and now_s >= self._retry_at_s:
            max_chars = ROUND_CHARS[(self._n_retries + 1) % len(ROUND_CHARS)]
            is_short = max_chars == ROUND_CHARS[-1]
            letter = self._retry([news for news in waiting if news.stamp in self._failed], max_chars, compose)
        else:
            return None
        self._stuck_since_s = now_s if self._stuck_since_s is None else self._stuck_since_s
        self._sending = _Sending(letter, is_short, now_s, post(self.recipient, letter))
        return letter

    def _retry(self, failed: list[News], max_chars: int, compose: Compose) -> Letter:
        """In short, each has a try of its own in turn, since something in its words may be what is refused."""
        if max_chars > ROUND_CHARS[-1]:
            return compose(
                sorted(failed, key=lambda news: (self._n_refusals[news.stamp], rank(news))), Style(max_chars)
            )
        news = min(failed, key=lambda news: (self._n_short_tries[news.stamp], rank(news)))
        n_refusals = self._n_refusals[news.stamp]
        return compose([news], Style(max_chars, has_links=not n_refusals, is_bare=n_refusals >= BARE_AFTER_REFUSALS))

    def _note_failure(self, sending: _Sending, now_s: float) -> None:
        stamps = {news.stamp for news in sending.letter.news}
        if not self._n_failures:
            log.warning("A notification to %s failed; it is kept and tried again", self.recipient.name)
        self._n_failures += 1
        if sending.is_short:
            self._n_short_tries.update(stamps)
            self._n_refusals.update(stamps if self._has_taken_any else ())
        self._n_retries += stamps <= self._failed
        self._failed |= stamps
        n_rounds, place = divmod(self._n_retries + 1, len(ROUND_CHARS))
        self._retry_at_s = now_s + (RETRY_S if place else min(FIRST_PAUSE_S * n_rounds, MAX_PAUSE_S))

    def _keep_failures(self, waiting: set[Stamp]) -> None:
        self._failed &= waiting
        if not waiting:
            self._stuck_since_s = None
        if not self._failed and (self._stuck_since_s is None or not waiting):
            self._n_failures = 0
            self._n_retries = 0
            self._has_taken_any = False
            self._n_short_tries.clear()
            self._n_refusals.clear()

    def _is_stuck_for(self, patience_s: float, now_s: float) -> bool:
        since_s = self._stuck_since_s
        return since_s is not None and (now_s - since_s >= patience_s or self._n_failures >= len(ROUND_CHARS))


def post(recipient: "Recipient", letter: Letter) -> Future[bool]:
    answer: Future[bool] = Future()

    def send() -> None:
        is_taken = False
        try:
            is_taken = recipient.send(letter.title, letter.body, letter.is_alarm, letter.picture)
        finally:
            answer.set_result(is_taken)

    threading.Thread(target=send, name="notification", daemon=True).start()
    return answer


def _is_gathered(fresh: Sequence[News], seen_s: Mapping[Stamp, float], gather_s: float, now_s: float) -> bool:
    if all(news.incident.kind == "silent" for news in fresh):
        gather_s *= SILENT_GATHER_FACTOR
    ages_s = [now_s - seen_s[news.stamp] for news in fresh]
    return min(ages_s) >= gather_s or max(ages_s) >= MAX_GATHER_FACTOR * gather_s
