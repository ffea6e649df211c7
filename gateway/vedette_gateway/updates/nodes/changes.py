"""What each node is to be sent, and what came of it. The daemon writes this file; commands and the page read it."""

import logging
from pathlib import Path
from typing import Literal

import msgspec

from vedette_gateway.state import State
from vedette_gateway.times import DAY_MS
from vedette_models.files import write_atomically

log = logging.getLogger(__name__)

FAILURE_SHOWN_MS = DAY_MS

Stage = Literal["waiting", "sending", "trial", "done", "current", "failed", "unable", "skipped", "cancelled"]
STAGE_WORDS: dict[Stage, str] = {
    "waiting": "waiting",
    "sending": "being sent",
    "trial": "on trial",
    "done": "done",
    "current": "runs it already",
    "failed": "went back",
    "unable": "not possible",
    "skipped": "not sent",
    "cancelled": "cancelled",
}


class Change(msgspec.Struct, kw_only=True):
    rollout: str  # shared by the changes that one command made
    node: str
    what: str  # in words, with no secret
    sealed_settings: str  # with the node's key, and only until the change has ended
    build: str | None  # of the application, if that is to be replaced
    is_forced: bool
    time: int  # when it reached its stage
    stage: Stage = "waiting"
    reason: str = ""
    is_silent: bool = False  # the node, so that a command need not wait for it
    n_trials: int = 0  # that have failed
    before: dict[str, float] = {}  # the node's values as its trial began

    @property
    def is_pending(self) -> bool:
        return self.stage in ("waiting", "sending", "trial")

    @property
    def is_success(self) -> bool:
        return self.stage in ("done", "current")

    @property
    def name_on_node(self) -> str:
        return f"{self.rollout}.{self.n_trials}"

    def describe(self) -> str:
        return STAGE_WORDS[self.stage] + (f": {self.reason}" if self.reason else "")


class Changes(msgspec.Struct):
    version: Literal[1] = 1
    changes: list[Change] = []  # oldest first
    applications: dict[str, dict[str, bytes]] = {}  # the files of each build that a pending change needs


def standing_failures(changes: list[Change], now_ms: int) -> list[Change]:
    """The last day's, unless the same thing has since been asked of that node again, and has worked or failed."""
    last_tries = {
        (change.node, "application" if change.build else change.what): change
        for change in changes
        if change.is_success or change.stage == "failed"
    }
    return [one for one in last_tries.values() if one.stage == "failed" and one.time > now_ms - FAILURE_SHOWN_MS]


def changes_file(state: State) -> Path:
    return state.path / "node-changes.json"


def load_changes(state: State) -> Changes:
    """A file that cannot be read must not stop the gateway. A node on trial then goes back by itself."""
    path = changes_file(state)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Changes) if path.exists() else Changes()
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        log.error("%s is damaged or from a newer Vedette (%s); ask again for the changes that waited", path, error)
        return Changes()


def save_changes(state: State, content: Changes) -> None:
    write_atomically(changes_file(state), msgspec.json.encode(content), secret=True)
