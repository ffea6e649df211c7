"""How the page and the API reach the gateway. They run on web threads, and visit the main loop for anything live."""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from copy import copy
from functools import partial
from typing import TypeVar

from starlette.exceptions import HTTPException

from vedette_gateway.commands.types import Command, Execute
from vedette_gateway.intake.found.finder import Finder
from vedette_gateway.intake.found.listing import Found, all_found
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.pipeline.view import NodeView
from vedette_gateway.records.node import NodeInfo, Origin
from vedette_gateway.runtime.inbox import Inbox
from vedette_gateway.settings.pauses import Pauses
from vedette_gateway.settings.schema import Settings
from vedette_gateway.state import State
from vedette_gateway.store.database import Database, opened
from vedette_gateway.store.rollups import Rollup
from vedette_gateway.store.sealed import Band
from vedette_gateway.times import Clock
from vedette_gateway.updates.listing import ModelListing, describe_models
from vedette_gateway.wording.units import Units

Answer = TypeVar("Answer")
LOOP_WAIT_S = 20
LISTENING_WITHIN_S = 3
HTTP_STATUSES = {"not found": 404, "refused": 409, "unknown": 400}


class Backend:
    def __init__(
        self, state: State, pipeline: Pipeline, inbox: Inbox, execute: Execute, clock: Clock, finder: Finder
    ) -> None:
        self.state = state
        self.clock = clock
        self._pipeline = pipeline
        self._inbox = inbox
        self._execute = execute
        self._finder = finder

    @property
    def settings(self) -> Settings:
        return self._pipeline.settings

    @property
    def pauses(self) -> Pauses:
        return self._pipeline.pauses

    @property
    def units(self) -> Units:
        """For programs."""
        return Units(zone=self.settings.zone())

    def now_ms(self) -> int:
        return self.clock.wall_ms()

    def database(self) -> AbstractContextManager[Database]:
        return opened(self.state.database)

    def execute(self, command: Command) -> None:
        result = self._on_loop(partial(self._execute, command))
        if result.is_error:
            raise HTTPException(HTTP_STATUSES[result.outcome], result.reason)

    def node_infos(self) -> dict[str, NodeInfo]:
        """With those that are awaited. It needs no visit to the main loop, so it answers even while that hangs."""
        return self._pipeline.known_nodes()

    def node_info(self, name: str) -> NodeInfo:
        info = self.node_infos().get(name)
        if info is None:
            raise HTTPException(404, "There is no such node")
        return info

    def awaited(self) -> list[str]:
        return self._pipeline.awaited()

    def node_views(self, names: Iterable[str]) -> dict[str, tuple[NodeInfo, NodeView]]:
        """Copies, all of one moment."""

        def look() -> dict[str, tuple[NodeInfo, NodeView]]:
            nodes = self._pipeline.nodes
            return {name: (copy(nodes.get(name) or NodeInfo()), self._pipeline.view(name)) for name in names}

        return self._on_loop(look)

    def unsaved_hours(self, names: set[str]) -> list[Rollup]:
        return self._on_loop(partial(self._pipeline.unsaved_hours, names))

    def unsaved_hours_with_bands(self, name: str) -> tuple[list[Rollup], dict[int, Band]]:
        def look() -> tuple[list[Rollup], dict[int, Band]]:
            rollups = self._pipeline.unsaved_hours({name})
            return rollups, {rollup.hour: self._pipeline.usual_band(name, rollup.hour) for rollup in rollups}

        return self._on_loop(look)

    def found(self) -> list[Found]:
        def look() -> tuple[Finder, dict[str, dict[str, Origin]]]:
            self._finder.keep_looking(self.clock.monotonic_s())
            return self._finder.snapshot(), {name: dict(info.origins) for name, info in self._pipeline.nodes.items()}

        finder, origins = self._on_loop(look)
        return all_found(finder, self.settings.sources, origins)

    def await_listening(self) -> None:
        """After a change of the sources, so that whoever made it can count on the next message being heard."""
        until_s = time.monotonic() + LISTENING_WITHIN_S
        while not self._finder.is_listening and time.monotonic() < until_s:
            time.sleep(0.02)

    def models(self) -> ModelListing:
        return describe_models(self.state, is_traffic_watched=bool(self.settings.traffic.interface))

    def _on_loop(self, work: Callable[[], Answer]) -> Answer:
        answer = self._inbox.call(work)
        try:
            return answer.result(LOOP_WAIT_S)
        except TimeoutError:
            outcome = "nothing was changed" if answer.cancel() else "it is still at work on this"
            raise HTTPException(503, f"The gateway is too busy to answer; {outcome}") from None
