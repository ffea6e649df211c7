"""Settings and applications that are on their way to nodes."""

from collections.abc import Sequence
from contextlib import suppress

from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import Incident, Topic
from vedette_gateway.records.reading import Reading
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.updates.nodes.changes import standing_failures
from vedette_models.errors import VedetteError

NOTICES_EVERY_S = 2
PROBES_EVERY_S = 2
SUBJECT = "change"


class NodeChanges(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._notices = Every(NOTICES_EVERY_S, context.clock)
        self._probe_checks = Every(PROBES_EVERY_S, context.clock)

    def tick(self) -> None:
        self.context.rollouts.tick(self.context.pipeline.silent_nodes())
        if self._notices.is_due():
            self._raise_notices()

    def tick_store(self) -> None:
        if self._probe_checks.is_due():
            self._forget_vacated_channels()

    def committed(self, readings: Sequence[Reading], news: list[Incident]) -> None:
        self.context.rollouts.note_stored(readings)

    def _forget_vacated_channels(self) -> None:
        """A probe that is made to give `temperature` leaves its own channel."""
        pipeline = self.context.pipeline
        for node, info in list(pipeline.nodes.items()):
            if serial := (info.health or {}).get("main_probe"):
                with suppress(VedetteError):  # it is gone already, or still in use
                    pipeline.forget_channels(node, [f"probe_{serial}"])

    def _raise_notices(self) -> None:
        """A node that was offline may go back long after the command has ended, with nobody watching."""
        pipeline = self.context.pipeline
        texts: dict[Topic, list[str]] = {}
        for change in standing_failures(self.context.rollouts.changes, self.context.clock.wall_ms()):
            if change.node in pipeline.nodes and not pipeline.nodes[change.node].retired:
                sentence = f"It tried {change.what}, and {change.describe()}"
                texts.setdefault(Topic(change.node, "device", SUBJECT), []).append(sentence)
        for topic in [topic for topic in pipeline.conditions.incidents if topic.subject == SUBJECT]:
            if topic not in texts:
                pipeline.conditions.set(topic, None)
        for topic, sentences in texts.items():
            pipeline.conditions.set(topic, Verbatim(text=". ".join(sentences)))
