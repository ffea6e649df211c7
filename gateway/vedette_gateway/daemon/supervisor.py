"""Starts and stops the components."""

from collections.abc import Sequence

from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.settings.schema import Settings


class Supervisor:
    def __init__(self, context: Context, kinds: Sequence[type[DaemonComponent]]) -> None:
        """`kinds` are in the order that they depend on each other."""
        self.has_run = False  # all of them, at one time
        self._context = context
        self._kinds = kinds
        self._started_with: dict[DaemonComponent, object] = {}
        self.components: list[DaemonComponent] = []  # those that are running; replaced whole, so any thread may look

    def switch_to(self, settings: Settings) -> None:
        """Starts those that are not running, and restarts only those that the change concerns."""
        outdated = [one for one in self.components if one.started_with(settings) != self._started_with[one]]
        if outdated:
            self._context.loop.with_store(self._context.pipeline.commit)  # and acknowledges, before a link is closed
            self._stop(outdated)
        running = {type(component) for component in self.components}
        for place, kind in enumerate(self._kinds):
            if kind not in running:
                self.components = [*self.components[:place], self._started(kind, settings), *self.components[place:]]
        self.has_run = True

    def stop(self) -> None:
        self._stop(self.components)

    def _started(self, kind: type[DaemonComponent], settings: Settings) -> DaemonComponent:
        component = kind(self._context)
        try:
            component.start(settings)
        except BaseException:
            component.workers.join()
            component.stop()
            raise
        self._started_with[component] = component.started_with(settings)
        return component

    def _stop(self, components: list[DaemonComponent]) -> None:
        for component in components:
            component.workers.ask_to_stop()  # all at once, so that the waits overlap
        for component in reversed(components):
            self.components = [other for other in self.components if other is not component]
            del self._started_with[component]
            component.workers.join()
            component.stop()
