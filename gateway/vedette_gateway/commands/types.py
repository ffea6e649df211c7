"""Everything that changes a running gateway, and what comes of it.

Commands wait as JSON files while the gateway is stopped, so their tags and field names are a stored format.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from vedette_gateway.settings.editable import ListName, NodeChange
from vedette_gateway.settings.schema import Name, Reason, Secret, Source, Url, Words

MAX_PAUSE_MINUTES = 7 * 24 * 60


class _Command(msgspec.Struct, frozen=True, tag_field="action"):
    pass


class ReloadAccounts(_Command, frozen=True, tag="accounts"):
    pass


class ReloadModels(_Command, frozen=True, tag="models"):
    pass


class ReloadSettings(_Command, frozen=True, tag="settings"):
    pass


class RestoreSettings(_Command, frozen=True, tag="restore"):
    pass


class RemoveNode(_Command, frozen=True, tag="remove"):
    node: str = field(name="argument")


class RelearnNode(_Command, frozen=True, tag="relearn"):
    node: str = field(name="argument")


class ForgetChannels(_Command, frozen=True, tag="forget"):
    node: str
    channels: list[str]


class Acknowledge(_Command, frozen=True, tag="acknowledge"):
    incident: int
    on: bool = True
    by: Annotated[str, Meta(max_length=60)] = ""
    note: Annotated[str, Meta(max_length=1000)] = ""
    all: bool = False  # every open alarm of its site event too


class Mute(_Command, frozen=True, tag="mute"):
    incident: int
    hours: float  # 0 unmutes


class MarkNormal(_Command, frozen=True, tag="normal"):
    incident: int
    on: bool = True


class EditEntry(_Command, frozen=True, tag="entry"):
    """Adds `new` to a list of the settings, removes `old`, or puts the one in the other's place."""

    name: ListName
    old: dict[str, Any] | None = None
    new: dict[str, Any] | None = None


class DescribeNodes(_Command, frozen=True, tag="nodes"):
    nodes: dict[Name, NodeChange]


class AddSource(_Command, frozen=True, tag="source"):
    source: Source
    label: Words | None = None


class RemoveSources(_Command, frozen=True, tag="unwatch"):
    """Its limits go too. Its history stays."""

    node: Name


class ConnectBroker(_Command, frozen=True, tag="broker", forbid_unknown_fields=True):
    """In place of the one before, with none of its login. Without a `url`, there is no other broker."""

    url: Annotated[str, Meta(max_length=200)] | None = None
    username: Annotated[str, Meta(max_length=200)] | None = None
    password: Annotated[str, Meta(max_length=2000)] | None = None


class ConnectAssistant(_Command, frozen=True, tag="assistant", forbid_unknown_fields=True):
    url: Url | None = None
    token: Secret = ""
    enabled: bool = False


class StartPause(_Command, frozen=True, tag="pause", forbid_unknown_fields=True):
    reason: Reason
    minutes: Annotated[float, Meta(gt=0, le=MAX_PAUSE_MINUTES)] = 60
    nodes: list[Name] = []
    group: str | None = None


class EndPause(_Command, frozen=True, tag="resume"):
    pause: int


class LabelDevice(_Command, frozen=True, tag="label", forbid_unknown_fields=True):
    hardware: str
    label: Annotated[str, Meta(max_length=60, pattern=r"^[^\x00-\x1f\x7f]*\Z")] | None = None


class ChangeNodes(_Command, frozen=True, tag="change"):
    """Settings or an application for nodes. updates/nodes/request.py makes it."""

    rollout: str
    what: str  # in words
    sealed_settings: dict[Name, str]  # by node, each with that node's key
    period_s: int | None = None  # if the settings have one
    application: dict[str, bytes] = {}
    is_forced: bool = False


class CancelChanges(_Command, frozen=True, tag="cancel"):
    nodes: list[Name]
    rollout: str | None = None  # only the change that this command made


FileCommand = ReloadSettings | RestoreSettings  # the owner's word on the settings file as it is at that moment
IncidentCommand = Acknowledge | Mute | MarkNormal
SettingsCommand = EditEntry | DescribeNodes | AddSource | RemoveSources | ConnectBroker | ConnectAssistant
NodeCommand = (
    ReloadAccounts | RemoveNode | RelearnNode | ForgetChannels | StartPause | EndPause | ChangeNodes | CancelChanges
)
Command = ReloadModels | FileCommand | NodeCommand | IncidentCommand | SettingsCommand | LabelDevice


class Result(msgspec.Struct, frozen=True):
    outcome: Literal["done", "waiting", "unknown", "not found", "refused"] = "done"  # waiting: for the next start
    reason: str = ""

    @property
    def is_error(self) -> bool:
        return self.outcome not in ("done", "waiting")


Execute = Callable[[Command], Result]
