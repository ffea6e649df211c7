"""A gateway: the pipeline, the loop that drives it, and the components around them."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing

from vedette_gateway.commands import requests
from vedette_gateway.commands.types import Command, Result
from vedette_gateway.daemon import systemd
from vedette_gateway.daemon.commands import execute
from vedette_gateway.daemon.components import COMPONENTS
from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.daemon.loop import Loop
from vedette_gateway.daemon.settings_keeper import SettingsKeeper, last_good_settings
from vedette_gateway.daemon.supervisor import Supervisor
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.runtime.inbox import Inbox
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.runtime.vitals import Vitals
from vedette_gateway.settings.source import SettingsSource
from vedette_gateway.state import State
from vedette_gateway.store.database import connect
from vedette_gateway.store.shadow import ShadowScores
from vedette_gateway.times import Clock
from vedette_gateway.updates.model_store import ModelStore
from vedette_gateway.updates.nodes.rollouts import Rollouts

TICK_S = 0.25


class Gateway:
    """Started when it is made. `stack` ends everything that it starts."""

    def __init__(
        self,
        state: State,
        source: SettingsSource,
        clock: Clock,
        stack: ExitStack,
        kinds: Sequence[type[DaemonComponent]] = COMPONENTS,
    ) -> None:
        model_store = ModelStore(state.models)
        database = stack.enter_context(closing(connect(state.database)))
        inbox = stack.enter_context(closing(Inbox()))
        self.pipeline = Pipeline(database, model_store.sensor_model(), last_good_settings(source, database), clock)
        self.pipeline.on_commit(self._committed)
        self.context = Context(
            state=state,
            clock=clock,
            database=database,
            pipeline=self.pipeline,
            loop=Loop(self.pipeline, database, inbox, clock),
            inbox=inbox,
            vitals=Vitals(lambda: self.components, state.live_file, clock),
            model_store=model_store,
            shadow_scores=ShadowScores(database),
            rollouts=Rollouts(state, self.pipeline, clock),
            execute=self.execute,
        )
        self._ticks = Every(TICK_S, clock)
        self._supervisor = Supervisor(self.context, kinds)
        self._keeper = SettingsKeeper(self.context, self._supervisor, source)
        stack.callback(self._supervisor.stop)
        self._keeper.start_components()

    @property
    def components(self) -> list[DaemonComponent]:
        return [*self._supervisor.components, self._keeper]  # it comes last, since its tick may restart the others

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self.turn()
        self.context.loop.with_store(self.pipeline.checkpoint)

    def turn(self) -> None:
        loop = self.context.loop
        if loop.turn():
            loop.with_store(self.context.inbox.run_calls)
            if self._ticks.is_due():
                self._tick()

    def execute(self, command: Command) -> Result:
        return execute(command, self.context, self._supervisor, self._keeper)

    def _tick(self) -> None:
        for component in self.components:
            component.workers.check()
            component.tick()
        systemd.notify("WATCHDOG=1")
        self.context.vitals.beat()
        loop = self.context.loop
        loop.with_store(self._serve_requests)
        if not loop.store_problem:
            loop.with_store(self._tick_store)

    def _serve_requests(self) -> None:
        context = self.context
        requests.serve(context.state.requests, self.execute, is_store_failing=bool(context.loop.store_problem))

    def _tick_store(self) -> None:
        for component in self.components:
            component.tick_store()

    def _committed(self, readings: Sequence[Reading], news: list[Incident]) -> None:
        for component in self.components:
            component.committed(readings, news)
