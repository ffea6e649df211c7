"""Takes one change to one node: the application piece by piece, then the trial, then the order to keep it."""

from collections import Counter
from collections.abc import Callable

import msgspec

from vedette_firmware.application import checksum
from vedette_gateway.records.reading import Reading
from vedette_gateway.updates.nodes import trial
from vedette_gateway.updates.nodes.changes import Change, Stage
from vedette_gateway.updates.nodes.exchange import Answer, Exchange, Failure, pieces_of

MAX_BACKLOG = 50  # readings; a trial's own must not wait behind more
MAX_FAULTS = 3  # of one cause: a trial that hangs or runs out of time may be the network's or the board's fault
MAX_TRIALS = 10  # with those that a loss of power ended

Move = Callable[[Change, Stage, str], None]


class Delivery:
    def __init__(
        self,
        change: Change,
        exchange: Exchange,
        settings: bytes,
        application: dict[str, bytes],
        current_values: Callable[[], dict[str, float]],
        move: Move,
    ) -> None:
        self.change = change
        self.exchange = exchange
        self.latest: Reading | None = None  # that the gateway has stored
        self._settings = settings
        self._named = msgspec.json.decode(settings)
        self._pieces = pieces_of(application)
        self._checksum = checksum(application) if application else None
        self._current_values = current_values
        self._move = move
        self._tried_from_boot: int | None = None  # in which the node was last ordered to begin a trial
        self.faults: Counter[str] = Counter()  # by cause

    def advance(self, answer: Answer, may_begin: bool) -> None:
        change = self.change
        if answer.change == change.name_on_node:
            if answer.is_on_trial:
                self._judge(answer)
            else:
                self._move(change, "done", "")
        elif answer.failure and answer.failure.change == change.name_on_node:
            self._fail(answer.failure)
        elif answer.is_on_trial:  # of a change that was cancelled; it will go back
            return
        elif self._tried_from_boot not in (None, answer.boot):  # it has restarted, and could not note why
            self._fail(Failure(change.name_on_node, "reset", ""))
        elif answer.build == change.build and not change.is_forced:
            self._move(change, "current", "")
        elif answer.queued > MAX_BACKLOG:
            self._move(change, "waiting", "the node is sending its backlog first")
        elif may_begin:
            self._send(answer)

    def _send(self, answer: Answer) -> None:
        if answer.n_pieces < len(self._pieces):
            name, data = self._pieces[answer.n_pieces]
            self._move(self.change, "sending", "")
            self.exchange.order("write", self.change.name_on_node, data, piece=answer.n_pieces, file=name)
        elif not answer.queued or self._has_stored_from(answer):  # or one trial after another could hide a thaw
            self._start_trial(answer.boot)

    def _has_stored_from(self, answer: Answer) -> bool:
        """A node sends its oldest first, so then all from before its last start has come."""
        return self.latest is not None and self.latest.boot == answer.boot

    def _start_trial(self, boot: int) -> None:
        change = self.change
        change.before = self._current_values()
        if probe := self._named.get("main_probe"):  # its values are to move to `temperature`
            if f"probe_{probe}" not in change.before:
                self._move(change, "unable", f"it gives no probe_{probe}")
                return
            change.before["temperature"] = change.before.pop(f"probe_{probe}")
        self._move(change, "trial", "")
        self._tried_from_boot = boot
        self.exchange.order("try", change.name_on_node, self._settings, checksum=self._checksum)

    def _judge(self, answer: Answer) -> None:
        if not (self.latest and self._has_stored_from(answer) and answer.confirmed):
            return
        objection = trial.objection(self.change.before, self.latest.values)
        self._move(self.change, "trial", objection or "")
        if not objection:
            self.exchange.order("keep", self.change.name_on_node)

    def _fail(self, failure: Failure) -> None:
        change = self.change
        objection = change.reason if change.stage == "trial" else ""
        change.n_trials += 1
        self._tried_from_boot = None
        self.faults[failure.cause] += failure.cause != "reset"
        is_wrong_wifi = failure.cause == "wifi" and "wifi" in self._named
        is_certain = objection or is_wrong_wifi or failure.cause == "crash"
        if failure.cause == "refusal":
            self._move(change, "unable", trial.explain(failure))
        elif is_certain or self.faults[failure.cause] >= MAX_FAULTS or change.n_trials >= MAX_TRIALS:
            self._move(change, "failed", objection or trial.explain(failure))
        else:
            self._move(change, "sending", f"again, since {trial.explain(failure)}")
