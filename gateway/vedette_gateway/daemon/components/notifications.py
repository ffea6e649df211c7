"""Telling people, and saying so when one of them takes no messages."""

from collections.abc import Sequence

from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.outputs.notifications.notifier import Notifier
from vedette_gateway.outputs.notifications.pictures import Pictures
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.schedule import Every

RETELL_FAILING_AFTER_S = 6 * 3600
STOP_WAIT_S = 5


class Notifications(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._notifier = Notifier(context.pipeline, context.database, context.clock, Pictures(context.state.database))
        self._tellings: dict[str, Every] = {}  # by a recipient's name: when the others may hear of its failing

    def stop(self) -> None:
        self._notifier.finish_sending(STOP_WAIT_S)
        self.context.loop.with_store(self._notifier.save)

    def status(self) -> dict[str, Status]:
        if not self.context.settings.notify.has_recipients:
            return {}
        problem = "; ".join(f"{name} takes no messages" for name in self._notifier.failing())
        return {"notifications": Status(problem=problem, is_vital=True)}

    def tick(self) -> None:
        context = self.context
        if context.pipeline.has_news:  # which the store may not take
            self._notifier.look_soon()
        self._notifier.turn(context.page_url, is_store_failing=bool(context.loop.store_problem))
        for name in self._notifier.failing() if self._notifier.n_recipients > 1 else []:
            if self._tellings.setdefault(name, Every(RETELL_FAILING_AFTER_S, context.clock)).is_due():
                context.pipeline.tell(f"Messages to {name} keep failing, so it may be missing alarms")

    def tick_store(self) -> None:
        self._notifier.save()

    def committed(self, readings: Sequence[Reading], news: list[Incident]) -> None:
        if news:
            self._notifier.look_soon()
