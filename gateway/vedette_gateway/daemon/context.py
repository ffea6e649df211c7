"""What all of the daemon's components share."""

from dataclasses import dataclass, field

from vedette_gateway.broker.mosquitto import Mosquitto
from vedette_gateway.commands.types import Execute
from vedette_gateway.daemon.loop import Loop
from vedette_gateway.intake.found.finder import Finder
from vedette_gateway.intake.mqtt import MqttLink
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.runtime.component import Component
from vedette_gateway.runtime.inbox import Inbox
from vedette_gateway.runtime.vitals import Vitals
from vedette_gateway.settings.schema import Settings
from vedette_gateway.state import State
from vedette_gateway.store.database import Database
from vedette_gateway.store.shadow import ShadowScores
from vedette_gateway.times import Clock
from vedette_gateway.updates.model_store import ModelStore
from vedette_gateway.updates.nodes.rollouts import Rollouts


@dataclass
class Context:
    state: State
    clock: Clock
    database: Database  # the main loop's own connection
    pipeline: Pipeline
    loop: Loop
    inbox: Inbox
    vitals: Vitals
    model_store: ModelStore
    shadow_scores: ShadowScores
    rollouts: Rollouts
    execute: Execute  # on the main loop
    finder: Finder = field(default_factory=Finder)
    page_url: str | None = None  # where people reach the page
    own_broker: Mosquitto | None = None

    @property
    def settings(self) -> Settings:
        return self.pipeline.settings

    @property
    def main_link(self) -> MqttLink:
        return self.loop.links[0]

    @property
    def house_link(self) -> MqttLink:
        """To the broker that other systems' sensors and Home Assistant are on."""
        return self.loop.links[-1]


class DaemonComponent(Component):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context

    def reload_accounts(self) -> None:
        """A node was added or removed."""

    def reload_models(self) -> None:
        """The model store has changed."""


def link_settings(settings: Settings) -> object:
    """A link subscribes, and leaves its will, as it connects. So it and its users are restarted together."""
    return settings.broker, settings.other_broker, settings.sources, settings.home_assistant, settings.site
