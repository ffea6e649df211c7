"""What each kind of incident rests on, as numbers. `wording/` turns it into sentences.

These records are stored as JSON. A field may be added with a default; any other change needs a migration.
"""

from collections.abc import Callable
from typing import Literal

import msgspec

Trend = Literal["up", "down", "jitter", "still", "shape"]


class _Evidence(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    pass


class Forecast(msgspec.Struct, frozen=True, kw_only=True):
    """When a value will pass its limit, if it goes on as it has."""

    made: int
    limit_at: int
    earliest: int
    latest: int
    bound: float


class Course(msgspec.Struct, frozen=True, kw_only=True):
    """How an anomaly has gone since it opened."""

    value: float  # the latest
    length_ms: int
    value_at: int | None = None
    forecast: Forecast | None = None  # while its course is clear
    first_forecast: Forecast | None = None


class LevelChange(_Evidence, frozen=True, kw_only=True):
    """A channel moved, or stands, where it does not usually."""

    channel: str
    value: float
    before: float | None  # where the change began, if there was a clear one
    took_ms: int
    is_ratio: bool  # light and counts change by factors, so a difference says little
    usual: tuple[float, float] | None  # unless the node is still learning
    is_in_range: bool
    course: Course | None = None
    expected: float | None = None  # the model's reconstruction of `value`
    is_by_hour: bool = True  # `usual` is for this hour of the day
    began: int | None = None  # the time of `before`, or else of `value`
    value_at: int | None = None
    is_rate: bool = True  # a count's numbers are a minute's, as 0.2.0 stored them, and not a reading's


class Jitter(_Evidence, frozen=True, kw_only=True):
    channel: str
    size: float  # from one reading to the next
    usual_size: float | None
    course: Course | None = None


class Standstill(_Evidence, frozen=True, kw_only=True):
    """A channel that usually moves has stopped, at a value that is usual in itself."""

    channel: str
    value: float
    still_ms: int
    usual: tuple[float, float]
    course: Course | None = None


class OddShape(_Evidence, frozen=True, kw_only=True):
    """A channel keeps to its range, but moves within it as it usually does not."""

    channel: str
    usual: tuple[float, float]
    course: Course | None = None


class LimitPassed(_Evidence, frozen=True, kw_only=True):
    channel: str
    side: Literal["above", "below"]
    bound: float
    value: float  # the latest
    began: int
    back_at: int | None  # since when it has been inside again
    beyond_ms: int
    longest_hold_ms: int  # of that, the longest time with no reading
    silence_ms: int  # with no reading, just before a value beyond the limit
    correction: float = 0  # the change of the channel's correction that ended it
    value_at: int | None = None
    unheard_ms: int = 0  # since then


class ClimbingLows(_Evidence, frozen=True, kw_only=True):
    """A cold store no longer gets as cold as it did."""

    channel: str
    before: float  # the lowest reading of the day before the climb
    value: float  # and of its last day
    n_days: int


class IdleLimits(_Evidence, frozen=True, kw_only=True):
    channels: tuple[str, ...]  # that limits name, and no node has given


class NoValues(_Evidence, frozen=True, kw_only=True):
    """Channels that stopped while their node went on."""

    channels: tuple[str, ...]
    length_ms: int
    period_ms: float | None  # unless it never gave one


class ImpossibleValue(_Evidence, frozen=True, kw_only=True):
    channel: str
    value: float
    length_ms: int  # since the last possible one


class StuckValues(_Evidence, frozen=True, kw_only=True):
    values: tuple[tuple[str, float], ...]
    length_ms: int
    usual_length_ms: float


class NoReadings(_Evidence, frozen=True, kw_only=True):
    length_ms: float
    period_ms: float | None
    was_ever_heard: bool = True
    offline_because: str | None = None  # a sentence on which system says that it is gone
    heard_instead: tuple[str, ...] = ()  # topics that are like its own
    dropped_because: str | None = None  # if it sends messages that give no reading
    broker_problem: str | None = None


class PublisherFault(_Evidence, frozen=True, kw_only=True):
    fault: Literal["frozen_clock", "clock_set_back", "reused_numbers"]


class LowBattery(_Evidence, frozen=True, kw_only=True):
    """The device says so itself."""


class SharedTopic(_Evidence, frozen=True, kw_only=True):
    followed: str
    other: str


class LostContact(_Evidence, frozen=True, kw_only=True):
    """While the rest of its node goes on."""

    channels: tuple[str, ...]
    reason: str


class LowMemory(_Evidence, frozen=True, kw_only=True):
    lowest_kb: int | None  # of ESP-IDF's heap; None if the node ran out, and has restarted


class KeepsRestarting(_Evidence, frozen=True, kw_only=True):
    n_restarts: int
    cause: str  # of the last, as its health report names it


class DeauthBurst(_Evidence, frozen=True, kw_only=True):
    n_frames: float
    span_ms: int
    roaming_per_min: int


class Party(msgspec.Struct, frozen=True, omit_defaults=True):
    """A device as an incident names it. Any field may be unknown."""

    address: str = ""
    hardware: str = ""
    name: str = ""  # at the time: the owner's label, or else what it announces, or else its maker


class Attack(_Evidence, frozen=True, kw_only=True):
    name: str  # the model's class, such as "port scan"
    host: str
    peer: str
    n_other_peers: int
    is_outgoing: bool
    counts: tuple[tuple[str, float], ...]  # the features that weighed most
    window_s: float | None
    host_device: Party = Party()
    peer_device: Party = Party()


class AddressSpoofing(_Evidence, frozen=True, kw_only=True):
    """By ARP, or by IPv6 neighbour discovery."""

    owner: Party
    impostor: Party
    told: Party | None  # whom the false claim went to, unless it went to all


ServerRole = Literal["DHCP server", "DHCPv6 server", "IPv6 router"]
Difference = Literal["router", "name server", "network", "preference"]


class SecondServer(_Evidence, frozen=True, kw_only=True):
    role: ServerRole
    first: Party
    second: Party
    differs_in: Difference | None  # None if they say the same
    offered: str  # the second one's value of that; empty if it gives none


class DhcpStarvation(_Evidence, frozen=True, kw_only=True):
    server: Party
    sender: Party  # the latest one, if each request has another
    is_sender_forged: bool
    n_clients: int
    span_ms: int


class PasswordGuessing(_Evidence, frozen=True, kw_only=True):
    server: Party
    client: Party
    port: int
    n_connections: int
    n_refusals: int  # 0 unless the server paused before each
    span_ms: int


class LoginSweep(_Evidence, frozen=True, kw_only=True):
    device: Party
    port: int  # the latest
    n_networks: int
    span_ms: int


class NewDevice(_Evidence, frozen=True, kw_only=True):
    device: Party
    maker: str | None
    is_random: bool  # its hardware address is
    is_last_told: bool  # others that come within a day get no notice


class Surge(msgspec.Struct, frozen=True):
    span: Literal["hour", "step", "steady"]  # an hour, five minutes, or each five minutes of most of an hour
    value: float
    highest_before: float


class ChangedHabits(_Evidence, frozen=True, kw_only=True):
    device: Party
    new_services: tuple[str, ...]
    connections: Surge | None
    bytes_sent: Surge | None


class LowDisk(_Evidence, frozen=True, kw_only=True):
    free_mb: int


class StoreFilling(_Evidence, frozen=True, kw_only=True):
    max_gb: float
    is_full: bool
    dropping_from: str | None  # a date, unless it has begun
    has_unsent: bool  # to InfluxDB


class KeptShorter(_Evidence, frozen=True, kw_only=True):
    keep_days: float
    dropping_from: str  # a date


class Verbatim(_Evidence, frozen=True, kw_only=True):
    """Only a sentence is known, as for incidents stored in format 1."""

    text: str


NetworkEvidence = (
    AddressSpoofing | SecondServer | DhcpStarvation | PasswordGuessing | LoginSweep | NewDevice | ChangedHabits
)
AnomalyEvidence = LevelChange | Jitter | Standstill | OddShape
Evidence = (
    AnomalyEvidence
    | ClimbingLows
    | LimitPassed
    | IdleLimits
    | NoValues
    | ImpossibleValue
    | StuckValues
    | NoReadings
    | PublisherFault
    | LowBattery
    | SharedTopic
    | LostContact
    | LowMemory
    | KeepsRestarting
    | DeauthBurst
    | Attack
    | NetworkEvidence
    | LowDisk
    | StoreFilling
    | KeptShorter
    | Verbatim
)


def with_parties(evidence: Evidence, change: Callable[[Party], Party]) -> Evidence:
    fields = msgspec.structs.asdict(evidence)
    parties = {name: change(value) for name, value in fields.items() if isinstance(value, Party)}
    return msgspec.structs.replace(evidence, **parties)
