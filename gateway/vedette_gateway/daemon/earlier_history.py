"""Imports what Home Assistant has recorded of a new node. The node learns from it, and nobody is notified."""

import csv
import logging
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from vedette_gateway.daemon.context import Context
from vedette_gateway.intake.assistant.client import AssistantError, Client, connected
from vedette_gateway.intake.assistant.entity_feeds import readings_of
from vedette_gateway.intake.sources.feed import Feed
from vedette_gateway.settings.schema import HomeAssistant
from vedette_gateway.times import DAY_MS, iso

log = logging.getLogger(__name__)

POLL_S = 0.1
RETRY_S = 60
MAX_TRIES = 5


class EarlierHistory:
    def __init__(self, settings: HomeAssistant, context: Context, done: Callable[[Feed], None]) -> None:
        self._settings = settings
        self._context = context
        self._done = done
        self._asked: set[Feed] = set()
        self._waiting: SimpleQueue[tuple[Feed, int]] = SimpleQueue()

    def ask(self, feed: Feed) -> None:
        """On the main loop, as often as need be."""
        if feed.memory.history_until_ms is not None and feed not in self._asked:
            self._asked.add(feed)
            self._waiting.put((feed, feed.memory.history_until_ms))

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                feed, until_ms = self._waiting.get(timeout=POLL_S)
            except Empty:
                continue
            for n_tries in range(1, MAX_TRIES + 1):
                problem = self._bring_in(feed, until_ms, stop)
                if problem is None or n_tries == MAX_TRIES or stop.is_set() or stop.wait(RETRY_S):
                    break
            if not stop.is_set():
                self._context.inbox.post(partial(self._finish, feed, problem))

    def _finish(self, feed: Feed, problem: str | None) -> None:
        if problem:
            log.warning("%s starts without Home Assistant's history: %s", feed.source.node, problem)
        feed.memory.history_until_ms = None
        self._done(feed)

    def _bring_in(self, feed: Feed, until_ms: int, stop: threading.Event) -> str | None:
        """Returns what went wrong."""
        folder = self._context.state.path
        file = folder / ".history.csv"
        try:
            with connected(self._settings, stop.is_set) as client:
                n_rows = _write_log(client, feed, until_ms, file)
            return _import(file, folder, stop) if n_rows else None
        except (AssistantError, OSError) as error:
            return str(error)
        finally:
            file.unlink(missing_ok=True)


def _write_log(client: Client, feed: Feed, until_ms: int, file: Path) -> int:
    rules = feed.channels.rules
    past = client.history(list(rules), until_ms - feed.source.history_days * DAY_MS, until_ms)
    n_rows = 0
    with file.open("w", newline="") as text:
        writer = csv.DictWriter(text, ["time", "node", *dict.fromkeys(rule.channel for rule in rules.values())])
        writer.writeheader()
        for time_ms, _, mapped in readings_of(feed.channels, past):
            if mapped.fields:
                writer.writerow({"time": iso(time_ms), "node": feed.source.node, **mapped.fields})
                n_rows += 1
    return n_rows


def _import(file: Path, folder: Path, stop: threading.Event) -> str | None:
    """In a process of its own, which keeps pandas out of the daemon, and the scoring off its main loop."""
    command = [sys.executable, "-m", "vedette_gateway", "import", str(file), "--state", str(folder), "--unit", "C"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
        while not stop.is_set():
            try:
                _, said = job.communicate(timeout=POLL_S)
            except subprocess.TimeoutExpired:
                continue
            return said.decode(errors="replace").strip().rpartition("\n")[2] or "it failed" if job.returncode else None
        job.kill()  # an import is whole or nothing
    return "it was stopped"
