"""The side of detection that goes by the gateway's clock: silence, limits between readings, and what is awaited."""

import logging
from collections.abc import Sequence

from vedette_gateway.broker.accounts import Accounts
from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.detection.limits.bounds import idle_limits
from vedette_gateway.records.evidence import IdleLimits, PublisherFault
from vedette_gateway.records.incident import GATEWAY, Incident, Topic
from vedette_gateway.records.reading import Reading
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.settings.schema import Limit, Settings
from vedette_gateway.wording.limits import describe_unmatched
from vedette_gateway.wording.summaries import standing, summary

log = logging.getLogger(__name__)

CHECK_EVERY_S = 1
FIRST_SAVE_AFTER_S = 30  # a gateway with shorter runs tells of its restarts instead
IDLE_LIMIT_AFTER_S = 3600  # for every node to have reported
FAULT_OVER_AFTER_S = 6 * 3600
IDLE_LIMITS = Topic(GATEWAY.name, "sensor_fault", "idle limits")


class DetectionWatch(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._has_accounts = False
        self._checks = Every(CHECK_EVERY_S, context.clock)
        self._started_s = context.clock.monotonic_s()
        self._save_after_s: float = FIRST_SAVE_AFTER_S

    def started_with(self, settings: Settings) -> object:
        return bool(settings.broker.url)

    def start(self, settings: Settings) -> None:
        self._has_accounts = not settings.broker.url  # they mean nothing while it joins another broker
        self.reload_accounts()

    def reload_accounts(self) -> None:
        self.context.pipeline.expect(Accounts(self.context.state.keys).names() if self._has_accounts else [])

    def tick(self) -> None:
        if self._checks.is_due():
            links = self.context.loop.links
            self.context.pipeline.run_clock(next((link.problem for link in links if link.problem), None))
            self._name_publisher_faults()
            self._raise_idle_limits()

    def tick_store(self) -> None:
        """At doubling intervals, which spares the card, and still keeps at least half of the run."""
        running_s = self.context.clock.monotonic_s() - self._started_s
        if running_s >= self._save_after_s:
            self._save_after_s = 2 * running_s
            self.context.pipeline.save_unheard()

    def committed(self, readings: Sequence[Reading], news: list[Incident]) -> None:
        for incident in news:
            state = incident.severity if incident.closed is None else standing(incident)
            log.info(
                "Incident %d on %s (%s, %s): %s", incident.id, incident.node, incident.kind, state, summary(incident)
            )

    def status(self) -> dict[str, Status]:
        pipeline = self.context.pipeline
        idle = self._idle_limits()
        facts = {
            "watching": [name for name, info in pipeline.known_nodes().items() if not info.learning],
            "awaited": pipeline.awaited(),
        }
        return {"limits": Status(problem=describe_unmatched(idle[0]) if idle else None, facts=facts)}

    def _idle_limits(self) -> list[Limit]:
        channels = {name: info.channels for name, info in list(self.context.pipeline.nodes.items())}
        return idle_limits(self.context.settings.limits_by_node(), channels)

    def _raise_idle_limits(self) -> None:
        """Those of one node raise that node's own `silent` or `sensor_fault`."""
        channels = tuple(dict.fromkeys(limit.channel for limit in self._idle_limits() if limit.node is None))
        if not channels:
            self.context.pipeline.conditions.set(IDLE_LIMITS, None)
        elif self.context.clock.monotonic_s() - self._started_s >= IDLE_LIMIT_AFTER_S:
            self.context.pipeline.conditions.set(IDLE_LIMITS, IdleLimits(channels=channels), "alarm", channels)

    def _name_publisher_faults(self) -> None:
        pipeline = self.context.pipeline
        now_s = self.context.clock.monotonic_s()
        last_seen_s = {
            topic: self._started_s
            for topic, incident in pipeline.conditions.incidents.items()
            if isinstance(incident.evidence, PublisherFault)
        }
        for node, sender in pipeline.gate.senders.items():
            for fault, seen_s in sender.watch.faults.items():
                topic = Topic(node, "device", fault)
                last_seen_s[topic] = seen_s
                if now_s - seen_s < FAULT_OVER_AFTER_S:
                    pipeline.conditions.set(topic, PublisherFault(fault=fault))
        for topic, seen_s in last_seen_s.items():
            if now_s - seen_s >= FAULT_OVER_AFTER_S:
                pipeline.conditions.set(topic, None)
