"""Sealed orders to one node, and its answers. The other end is firmware/node/updating/orders.py."""

import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

import msgspec

from vedette_gateway.times import Clock

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

PIECE_BYTES = 256  # a node holds several copies of a sealed piece, each in one run of its heap
FIRST_ASK_S = 1.0
LAST_ASK_S = 8.0

Action = Literal["ask", "write", "try", "keep"]


class Failure(msgspec.Struct, array_like=True):
    change: str
    cause: str  # crash, watchdog, reset, timeout, wifi, damage or refusal
    detail: str


class Answer(msgspec.Struct):
    echo: str
    ticket: str
    boot: int
    build: str
    queued: int
    confirmed: int
    change: str  # that the node runs with
    is_on_trial: bool
    failure: Failure | None
    n_pieces: int


class _Envelope(msgspec.Struct):
    answer: str


def is_answer(topic: str, payload: bytes) -> bool:
    """A node may write only its readings and its health, so its answers come among the latter."""
    return topic.endswith("/health") and payload.startswith(b'{"answer":')


def cipher(key: str | None) -> "Fernet | None":
    """None without a usable key."""
    from cryptography.fernet import Fernet  # 12 MB that a gateway with nothing to send does without

    try:
        return Fernet(key or "")
    except ValueError:
        return None


def pieces_of(files: dict[str, bytes]) -> list[tuple[str, bytes]]:
    return [
        (name, content[start : start + PIECE_BYTES])
        for name, content in files.items()
        for start in range(0, len(content) or 1, PIECE_BYTES)
    ]


class Exchange:
    """One order at a time. Whatever is lost, asking again shows how things stand, so no order is ever repeated."""

    def __init__(self, sealer: "Fernet", send: Callable[[bytes], object], clock: Clock) -> None:
        self._cipher = sealer
        self._send = send
        self._clock = clock
        self._echo = secrets.token_hex(8)  # an answer counts once, and only if it carries this
        self._ticket = ""
        self._wait_s = FIRST_ASK_S
        self._ask_at_s = 0.0
        self._answered_s = clock.monotonic_s()

    @property
    def quiet_s(self) -> float:
        return self._clock.monotonic_s() - self._answered_s

    def ask_soon(self) -> None:
        self._ask_at_s = 0.0

    def ask_if_due(self, change: str) -> None:
        if self._clock.monotonic_s() >= self._ask_at_s:
            self.order("ask", change)
            self._wait_s = min(1.3 * self._wait_s, LAST_ASK_S)

    def order(self, action: Action, change: str, data: bytes = b"", **details: object) -> None:
        # A question needs no ticket, and must not use up that of an order which is still on its way.
        ticket = "" if action == "ask" else self._ticket
        head = {"action": action, "change": change, "ticket": ticket, "echo": self._echo, **details}
        token = self._cipher.encrypt(msgspec.json.encode(head) + b"\n" + data)
        self._send(b'{"order":"' + token + b'"}')
        self._ask_at_s = self._clock.monotonic_s() + self._wait_s

    def read(self, payload: bytes) -> Answer | None:
        """None for what is forged, replayed or late."""
        try:
            content = self.unseal(msgspec.json.decode(payload, type=_Envelope).answer)
            answer = msgspec.json.decode(content or b"", type=Answer)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None
        if answer.echo != self._echo:
            return None
        self._echo = secrets.token_hex(8)
        self._ticket = answer.ticket
        self._wait_s = FIRST_ASK_S
        self._answered_s = self._clock.monotonic_s()
        return answer

    def unseal(self, token: str) -> bytes | None:
        from cryptography.fernet import InvalidToken

        try:
            return self._cipher.decrypt(token)
        except (InvalidToken, ValueError):
            return None
