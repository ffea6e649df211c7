"""One connection to Home Assistant's WebSocket API. Its calls block, so it belongs on a thread."""

import logging
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec

from vedette_gateway.broker.endpoint import explain_failure
from vedette_gateway.intake.sources.message import Message
from vedette_gateway.settings.schema import HomeAssistant
from vedette_gateway.times import DAY_MS

if TYPE_CHECKING:
    from websockets.sync.client import ClientConnection

Shape = TypeVar("Shape")
CONNECT_WITHIN_S = 3
ANSWER_WITHIN_S = 60
LOOK_UP_EVERY_S = 0.1  # to see whether it is to stop
MAX_MESSAGE_BYTES = 64 * 2**20
DOMAINS = ("sensor.", "binary_sensor.")
NO_VALUE = ("unavailable", "unknown")

_wire_log = logging.getLogger(f"{__name__}.wire")
_wire_log.disabled = True  # at its most talkative, the library would log the token


class AssistantError(Exception):
    """Its text holds nothing secret."""


class RefusedTokenError(AssistantError):
    pass


class UnknownCommandError(AssistantError):
    """An integration is not loaded, or this user may not ask."""


class State(msgspec.Struct, frozen=True):
    entity_id: str
    state: str
    attributes: dict[str, Any]
    last_updated: datetime

    @property
    def time_ms(self) -> int:
        return round(self.last_updated.timestamp() * 1000)

    def attribute(self, name: str) -> str:
        item = self.attributes.get(name)
        return item if isinstance(item, str) else ""


class EntityEntry(msgspec.Struct, frozen=True):
    entity_id: str
    device_id: str | None = None
    entity_category: str | None = None


class DeviceEntry(msgspec.Struct, frozen=True):
    id: str
    name: str | None = None
    name_by_user: str | None = None
    manufacturer: Any = None
    identifiers: list[list[Any]] = []


class Registry(NamedTuple):
    entities: dict[str, EntityEntry] = {}  # noqa: RUF012
    devices: dict[str, DeviceEntry] = {}  # noqa: RUF012


class _Past(msgspec.Struct, frozen=True):
    state: str = msgspec.field(name="s")
    time_s: float = msgspec.field(name="lu")
    attributes: dict[str, Any] = msgspec.field(name="a", default={})


class _Change(msgspec.Struct):
    entity_id: str
    new_state: State | None = None


class _Event(msgspec.Struct):
    data: _Change
    time_fired: datetime


class _Frame(msgspec.Struct):
    type: str
    id: int | None = None
    success: bool = True
    result: msgspec.Raw = msgspec.Raw(b"null")
    event: _Event | None = None


def as_message(states: Iterable[State]) -> Message:
    message = Message("", {})
    for state in states:
        message.values[state.entity_id] = state.state
        if unit := state.attribute("unit_of_measurement"):
            message.units[state.entity_id] = unit
    return message


class Client:
    def __init__(self, socket: "ClientConnection", is_stopping: Callable[[], bool]) -> None:
        self._socket = socket
        self._is_stopping = is_stopping
        self._ids = count(1)
        self._changes: deque[State] = deque()

    def log_in(self, token: str) -> None:
        self._await(None)
        self._socket.send(msgspec.json.encode({"type": "auth", "access_token": token}).decode())
        if self._await(None).type != "auth_ok":
            raise RefusedTokenError("it refused the token; make a long-lived access token in your profile there")

    def subscribe(self) -> None:
        self._ask({"type": "subscribe_events", "event_type": "state_changed"}, type(None))

    def changes(self) -> list[State]:
        """Those that have come. It waits a moment for the first."""
        if not self._changes:
            self._receive()
        changes = list(self._changes)
        self._changes.clear()
        return changes

    def states(self) -> list[State]:
        return self._ask({"type": "get_states"}, list[State])

    def registry(self) -> Registry:
        """Without one, each entity stands for itself."""
        try:
            entities = self._ask({"type": "config/entity_registry/list"}, list[EntityEntry])
            devices = self._ask({"type": "config/device_registry/list"}, list[DeviceEntry])
        except UnknownCommandError:
            return Registry()
        kept = {entry.entity_id: entry for entry in entities if entry.entity_id.startswith(DOMAINS)}
        return Registry(kept, {entry.id: entry for entry in devices})

    def history(self, entity_ids: Sequence[str], start_ms: int, end_ms: int) -> Iterator[State]:
        """Oldest first, from how they stood at the start. Nothing, if it keeps no history."""
        for day_ms in range(start_ms, end_ms, DAY_MS):
            question = {
                "type": "history/history_during_period",
                "entity_ids": entity_ids,
                "start_time": _moment(day_ms / 1000),
                "end_time": _moment(min(day_ms + DAY_MS, end_ms) / 1000),
                "include_start_time_state": day_ms == start_ms,
            }
            try:
                answer = self._ask(question, dict[str, list[_Past]])
            except UnknownCommandError:
                return
            states = [
                State(entity_id, past.state, past.attributes, _moment(past.time_s))
                for entity_id, own in answer.items()
                for past in own
            ]
            yield from sorted(states, key=lambda state: state.last_updated)

    def _ask(self, question: dict[str, Any], shape: type[Shape]) -> Shape:
        number = next(self._ids)
        self._socket.send(msgspec.json.encode(question | {"id": number}).decode())
        answer = self._await(number)
        if not answer.success:
            raise UnknownCommandError(f"it refused to answer {question['type']}")
        return msgspec.json.decode(answer.result, type=shape)

    def _await(self, number: int | None) -> _Frame:
        until_s = time.monotonic() + ANSWER_WITHIN_S
        while time.monotonic() < until_s and not self._is_stopping():
            frame = self._receive()
            if frame and frame.id == number and not frame.event:
                return frame
        raise AssistantError("it does not answer")

    def _receive(self) -> _Frame | None:
        try:
            frame = msgspec.json.decode(self._socket.recv(LOOK_UP_EVERY_S), type=_Frame)
        except TimeoutError:
            return None
        if event := frame.event:
            removed = State(event.data.entity_id, "unavailable", {}, event.time_fired)
            self._changes.append(event.data.new_state or removed)
        return frame


@contextmanager
def connected(settings: HomeAssistant, is_stopping: Callable[[], bool]) -> Iterator[Client]:
    """Whatever goes wrong with the connection is an `AssistantError`."""
    from websockets.exceptions import WebSocketException
    from websockets.sync.client import connect

    address = f"ws{(settings.url or '').removeprefix('http').rstrip('/')}/api/websocket"
    try:
        tls = ssl.create_default_context(cafile=settings.ca_file) if address.startswith("wss") else None
        options: dict[str, Any] = {"open_timeout": CONNECT_WITHIN_S, "close_timeout": 1, "max_size": MAX_MESSAGE_BYTES}
        with connect(address, ssl=tls, proxy=None, logger=_wire_log, **options) as socket:
            client = Client(socket, is_stopping)
            client.log_in(settings.token)
            yield client
    except (msgspec.DecodeError, OverflowError) as error:
        raise AssistantError("it does not answer as Home Assistant does") from error
    except (OSError, WebSocketException, ValueError) as error:
        raise AssistantError(explain_failure(error)[:200]) from error


def _moment(time_s: float) -> datetime:
    return datetime.fromtimestamp(time_s, UTC)
