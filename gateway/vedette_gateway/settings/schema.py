"""Every setting and its default. docs/settings.md describes them."""

import re
from datetime import datetime, tzinfo
from math import isfinite
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from vedette_gateway.records.reading import CHANNEL_NAME, NODE_NAME
from vedette_gateway.settings.calendar import HOURS_PATTERN, Day, zone_named
from vedette_models.channels import channel

Name = Annotated[str, Meta(pattern=rf"^{NODE_NAME.pattern}\Z")]
ChannelName = Annotated[str, Meta(pattern=rf"^{CHANNEL_NAME.pattern}\Z")]
Positive = Annotated[float, Meta(gt=0, le=1e9)]
Url = Annotated[str, Meta(pattern=r"^https?://\S+\Z")]
Words = Annotated[str, Meta(pattern=r"^\S([^\x00-\x1f]{0,58}\S)?\Z")]
Reason = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]{1,200}\Z")]
Hours = Annotated[str, Meta(pattern=HOURS_PATTERN)]
Text = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,200}\Z")]
Secret = Annotated[str, Meta(pattern=r"^[ -~]*\Z")]
Sensitivity = Literal["low", "normal", "high"]

DEFAULT_HTTP = "127.0.0.1:8642"
PRESETS = ("esphome", "tasmota", "zigbee2mqtt")
TOPIC_FILTER = re.compile(r"(?=.*[^/+#])(?:(?:\+|[^/+#]*)/)*(?:[+#]|[^/+#]*)")


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Limit(Section, frozen=True, kw_only=True):
    node: Name | None = None  # every node if this and `group` are left out
    group: Words | None = None
    channel: ChannelName
    above: float | None = None
    below: float | None = None
    minutes: Annotated[float, Meta(ge=0, le=525_600)] = 0

    def __post_init__(self) -> None:
        if self.node and self.group:
            raise ValueError("a limit has a `node` or a `group`, and not both")
        if any(bound is not None and not isfinite(bound) for bound in (self.above, self.below)):
            raise ValueError("a limit must be a number")
        if self.above is None and self.below is None:
            raise ValueError("a limit needs `above` or `below`")
        if self.above is not None and self.below is not None and self.below >= self.above:
            raise ValueError("a limit alerts above `above` and below `below`, so `below` must be the smaller")
        about = channel(self.channel)
        if (self.above or about.low) >= about.high or (self.below is not None and self.below <= about.low):
            raise ValueError(f"this limit could never fire, as only {about.low:g} to {about.high:g} counts as measured")


class NodeSettings(Section, frozen=True):
    label: Words | None = None
    group: Words | None = None


class Correction(Section, frozen=True, kw_only=True):
    node: Name
    channel: ChannelName
    offset: Annotated[float, Meta(ge=-1e9, le=1e9)]  # added to what the sensor reads
    since: datetime  # in the site's time zone, unless it has an offset

    def since_ms(self, zone: tzinfo) -> int:
        return round(self.since.replace(tzinfo=self.since.tzinfo or zone).timestamp() * 1000)


class WeeklyPause(Section, frozen=True, kw_only=True):
    nodes: list[Name] = []
    group: Words | None = None
    days: Annotated[list[Day], Meta(min_length=1)]
    hours: Hours
    reason: Reason

    def __post_init__(self) -> None:
        if not (self.nodes or self.group):
            raise ValueError("a pause needs `nodes` or a `group`")
        begins, ends = self.hours.split("-")
        if begins == ends:
            raise ValueError("a pause's hours must not begin and end at the same time")


class Route(Section, frozen=True, kw_only=True):
    """Whatever is left out matches all."""

    to: Annotated[list[Name], Meta(min_length=1)]
    groups: list[Words] = []
    severity: Literal["alarm", "notice"] | None = None
    days: list[Day] = []
    hours: Hours | None = None
    then: list[Name] = []  # are told if nobody acknowledges in time
    after_minutes: Positive = 15


class Connection(Section, frozen=True):
    """A broker that someone else runs."""

    url: str | None = None
    username: str | None = None
    password: str | None = None
    ca_file: str | None = None


class Broker(Connection, frozen=True):
    listen: str = "0.0.0.0:8883"  # the gateway's own broker, used when there is no `url`


class Http(Section, frozen=True):
    listen: str | None = None
    names: list[str] = []  # further host names that the page may be reached by
    cert_file: str | None = None
    key_file: str | None = None
    plain: bool = False  # no HTTPS beyond loopback, for a proxy on another machine that adds it
    proxies: list[str] = []  # addresses beyond loopback whose X-Forwarded-For is believed
    url: Url | None = None  # where people reach the page, for the links in messages

    def __post_init__(self) -> None:
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`")
        if self.plain and self.cert_file:
            raise ValueError("`plain` is set, so there is no use for a `cert_file`")


class Intake(Section, frozen=True):
    max_nodes: Annotated[int, Meta(gt=0)] = 2000
    readings_per_second: Positive = 20  # of one node; the shortest period gives 0.5
    burst: Annotated[int, Meta(gt=0)] = 300_000  # a week's backlog at the shortest period


class Store(Section, frozen=True):
    keep_days: Positive = 1200  # vaccine records must be kept for three years
    max_gb: Positive = 4


class Influx(Section, frozen=True, kw_only=True):
    url: Url
    token: Secret = ""  # it goes into a header
    org: str = "-"
    bucket: str = "vedette"
    ca_file: str | None = None


class Notify(Section, frozen=True):
    urls: list[str] = []  # these are told of everything
    recipients: dict[Name, str] = {}  # addresses that routes name
    routes: list[Route] = []
    repeat_hours: Annotated[float, Meta(ge=0)] = 4
    digest_hour: Annotated[int, Meta(ge=0, le=23)] = 8  # in the site's time zone
    gather_seconds: Annotated[float, Meta(ge=0, le=3600)] = 5  # incidents this close together share a message

    @property
    def has_recipients(self) -> bool:
        return bool(self.urls or self.recipients)


class HomeAssistant(Section, frozen=True):
    enabled: bool = True  # whether nodes are shown there
    prefix: Annotated[str, Meta(pattern=r"^[\w/-]+\Z")] = "homeassistant"
    buttons: bool = True
    url: Url | None = None  # for its own entities
    token: Secret = ""
    ca_file: str | None = None

    def __post_init__(self) -> None:
        if bool(self.url) != bool(self.token):
            raise ValueError("Home Assistant's `url` and `token` go together")
        if "@" in (self.url or ""):
            raise ValueError("Home Assistant's `url` has no login in it; the `token` is enough")


def _check_topic(topic: str | None) -> None:
    if topic is not None and not (TOPIC_FILTER.fullmatch(topic) and topic.isprintable()):
        raise ValueError(
            "in a `topic`, `+` stands for one whole level and a last `#` for all that follow, as in"
            ' "rtl_433/+/events"; one level at least must be named'
        )


class Rule(Section, frozen=True, kw_only=True):
    """How one of a device's values becomes a channel."""

    channel: ChannelName
    unit: Text | None = None
    scale: Annotated[float, Meta(ge=-1e12, le=1e12)] = 1
    invert: bool | None = None
    on: str | float | bool | None = None
    off: str | float | bool | None = None
    off_seconds: Positive | None = None  # for a contact that says only `on`
    template: str | None = None
    topic: Text | None = None

    def __post_init__(self) -> None:
        _check_topic(self.topic)
        if not self.scale:
            raise ValueError("a `scale` of 0 would make every value 0")
        if self.invert and channel(self.channel).unit:
            raise ValueError("`invert` is for contacts; to change a sign, set `scale = -1`")


class StatusTopic(Section, frozen=True, kw_only=True):
    topic: Text
    online: str | float | bool | None = None
    offline: str | float | bool | None = None
    template: str | None = None
    shared: bool = False  # it is a bridge's, so it can say that the device is gone, and not that it is there

    def __post_init__(self) -> None:
        _check_topic(self.topic)


class Source(Section, frozen=True, kw_only=True):
    """Another system's sensor."""

    format: Literal["json", "esphome", "tasmota", "zigbee2mqtt", "home_assistant"]
    device: Text | None = None
    node: Name
    topic: Text | None = None
    match: dict[str, Any] | None = None
    channels: dict[str, ChannelName | Rule] = {}  # by its own names for its values
    recognise: bool | None = None  # whether other values are taken by their names
    availability: list[StatusTopic] = []
    fahrenheit: bool = False
    silent_minutes: Positive | None = None
    history_days: Annotated[int, Meta(ge=0, le=60)] = 10  # of Home Assistant's, for a new node

    def __post_init__(self) -> None:
        rules = self.rules()
        if self.format == "json":
            _check_topic(self.topic)
            if not (self.topic or (rules and all(rule.topic for rule in rules.values()))):
                raise ValueError('a source with format = "json" needs a `topic`')
        elif self.format == "home_assistant":
            if not rules or not all(re.fullmatch(r"[a-z_]+\.[a-z0-9_]+", name) for name in rules):
                raise ValueError('its `channels` name entities, as in { "sensor.freezer" = "temperature" }')
        elif not self.device:
            raise ValueError(f'a source with format = "{self.format}" needs a `device`')
        elif re.search("[+#]", self.device + (self.topic or "")):
            raise ValueError('`+` and `#` are wildcards, which only a `topic` with format = "json" may have')
        elif self.format == "esphome" and any(rule.topic for rule in rules.values()):
            raise ValueError('a value with a `topic` of its own needs format = "json"')

    def rules(self) -> dict[str, Rule]:
        return {name: Rule(channel=rule) if isinstance(rule, str) else rule for name, rule in self.channels.items()}

    def recognises(self) -> bool:
        """Whether it takes values that `channels` does not list, by their names."""
        is_usual = self.format in PRESETS or not self.channels
        return is_usual if self.recognise is None else self.recognise

    def has_only_states(self) -> bool:
        """As far as the settings can tell. A Zigbee contact is not expected to be a thermometer too."""
        is_all_listed = self.format == "zigbee2mqtt" or not self.recognises()
        return (
            is_all_listed and bool(self.channels) and all(channel(rule.channel).holds for rule in self.rules().values())
        )

    def may_give(self, name: str) -> bool:
        is_listed = any(rule.channel == name for rule in self.rules().values())
        return is_listed or (self.recognises() and not self.has_only_states())

    def identity(self) -> str:
        """What has been learned of a device is kept under this."""
        return f"{self.device or self.topic or self.format}{'' if self.match is None else self.match}"


class Serial(Section, frozen=True, kw_only=True):
    port: str
    node: Name


class Traffic(Section, frozen=True):
    interface: str | None = None


class Models(Section, frozen=True):
    shadow: bool = False


class Settings(Section, frozen=True):
    version: Literal[1] = 1
    site: Name = "home"
    sensitivity: Sensitivity = "normal"
    heartbeat_url: Url | None = None
    timezone: str | None = None  # the machine's if left out
    nodes: dict[Name, NodeSettings] = {}
    limits: list[Limit] = []
    corrections: list[Correction] = []
    pauses: list[WeeklyPause] = []
    broker: Broker = field(default_factory=Broker)
    other_broker: Connection = field(default_factory=Connection)  # for sources and Home Assistant
    http: Http = field(default_factory=Http)
    intake: Intake = field(default_factory=Intake)
    store: Store = field(default_factory=Store)
    influx: Influx | None = None
    notify: Notify = field(default_factory=Notify)
    home_assistant: HomeAssistant | None = None
    sources: list[Source] = []
    serial: list[Serial] = []
    traffic: Traffic = field(default_factory=Traffic)
    models: Models = field(default_factory=Models)

    def __post_init__(self) -> None:
        if self.timezone is not None:
            zone_named(self.timezone)
        spellings: dict[str, str] = {}
        for name in (described.group for described in self.nodes.values() if described.group):
            if spellings.setdefault(name.casefold(), name) != name:
                raise ValueError(f"the group {spellings[name.casefold()]!r} is also spelled {name!r}")
        groups = [entry.group for entry in self.limits] + [entry.group for entry in self.pauses]
        groups += [group for route in self.notify.routes for group in route.groups]
        for group in groups:
            if group and not self.members(group):
                raise ValueError(f"a limit, pause or route names the group {group!r}, and no node is in it")
        for route in self.notify.routes:
            if unknown := {*route.to, *route.then} - self.notify.recipients.keys():
                raise ValueError(f"a route names {min(unknown)!r}, who is not in [notify.recipients]")
        has_entities = any(source.format == "home_assistant" for source in self.sources)
        if has_entities and not (self.home_assistant and self.home_assistant.url):
            raise ValueError("Home Assistant's entities need its `url` and a `token` under [home_assistant]")

    @property
    def has_house_broker(self) -> bool:
        return bool(self.broker.url or self.other_broker.url)

    def zone(self) -> tzinfo:
        return zone_named(self.timezone)

    def label_of(self, node: str) -> str:
        return self.nodes.get(node, NodeSettings()).label or node

    def group_of(self, node: str) -> str | None:
        return self.nodes.get(node, NodeSettings()).group

    def members(self, group: str | None) -> list[str]:
        return [node for node, described in self.nodes.items() if group and described.group == group]

    def may_give(self, node: str, name: str) -> bool:
        own = [source for source in self.sources if source.node == node]
        return not own or any(source.may_give(name) for source in own)

    def limits_by_node(self) -> list[Limit]:
        """A group's limit comes once for each of its nodes."""
        own = [limit for limit in self.limits if not limit.group]
        shared = [replace(limit, node=node, group=None) for limit in self.limits for node in self.members(limit.group)]
        return own + shared
