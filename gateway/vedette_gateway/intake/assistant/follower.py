"""Keeps a connection to Home Assistant, on a thread, and hands on each state in the order that it came about."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from vedette_gateway.intake.assistant.client import DOMAINS, AssistantError, Client, RefusedTokenError, connected
from vedette_gateway.intake.assistant.entity_feeds import EntityFeeds, Gap
from vedette_gateway.runtime.inbox import Inbox
from vedette_gateway.settings.schema import HomeAssistant

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.5
MAX_RETRY_S = 10
REFUSED_RETRY_S = 600  # it may ban an address that keeps trying a wrong token
RECORDED_WITHIN_S = 6  # its recorder commits every five seconds
REGISTRY_EVERY_S = 10  # at most, when an entity appears


class Follower:
    def __init__(self, settings: HomeAssistant, feeds: EntityFeeds, inbox: Inbox) -> None:
        self.problem: str | None = "not connected yet"
        self.url = settings.url
        self._settings = settings
        self._feeds = feeds
        self._inbox = inbox

    def run(self, stop: threading.Event) -> None:
        retry_s = FIRST_RETRY_S
        while not stop.is_set():
            try:
                with connected(self._settings, stop.is_set) as client:
                    self._follow(client, stop)
            except AssistantError as error:
                if stop.is_set():
                    return
                retry_s = FIRST_RETRY_S if self.problem is None else min(2 * retry_s, MAX_RETRY_S)
                if str(error) != self.problem:
                    log.warning("Home Assistant at %s: %s", self._settings.url, error)
                self.problem = str(error)
                self._post(partial(self._feeds.lose, self.problem), stop)
                stop.wait(REFUSED_RETRY_S if isinstance(error, RefusedTokenError) else retry_s)

    def _follow(self, client: Client, stop: threading.Event) -> None:
        feeds = self._feeds
        client.subscribe()  # first, so that no change falls between the questions
        states = {state.entity_id: state for state in client.states() if self._is_wanted(state.entity_id)}
        self._post(partial(feeds.take_list, states, client.registry()), stop)
        for number, entity_ids, since_ms in _result(self._inbox.call(feeds.gaps), stop) or []:
            own = [states[entity_id] for entity_id in entity_ids if entity_id in states]
            newest_ms = max((state.time_ms for state in own), default=0)
            past = []
            if since_ms is not None and newest_ms > since_ms:
                if changed_ms := [state.time_ms for state in own if state.entity_id.startswith("binary_sensor.")]:
                    stop.wait(min(max(changed_ms) / 1000 + RECORDED_WITHIN_S - time.time(), RECORDED_WITHIN_S))
                past = list(client.history(entity_ids, since_ms, newest_ms))
            self._post(partial(feeds.catch_up, number, past, own), stop)
        self.problem = None
        log.info("Connected to Home Assistant at %s", self._settings.url)
        known = set(states)
        n_registered = len(known)
        registered_s = -float("inf")
        while not stop.is_set():
            if changes := [state for state in client.changes() if self._is_wanted(state.entity_id)]:
                known.update(state.entity_id for state in changes)
                self._post(partial(feeds.take_changes, changes), stop)
            if len(known) > n_registered and time.monotonic() - registered_s >= REGISTRY_EVERY_S:
                n_registered, registered_s = len(known), time.monotonic()
                self._post(partial(feeds.take_registry, client.registry()), stop)

    def _is_wanted(self, entity_id: str) -> bool:
        return entity_id.startswith(DOMAINS) or entity_id in self._feeds.entity_ids

    def _post(self, work: Callable[[], None], stop: threading.Event) -> None:
        """The settings may have changed by the time that the main loop comes to it."""
        self._inbox.post(lambda: None if stop.is_set() else work())


def _result(answer: Future[list[Gap]], stop: threading.Event) -> list[Gap] | None:
    while not (answer.done() or stop.wait(0.01)):
        pass
    return answer.result() if answer.done() else None
