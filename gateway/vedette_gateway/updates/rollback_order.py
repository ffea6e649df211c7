"""A hub's signed order to drop one model. It names the site and the model, and is obeyed once."""

from pathlib import Path
from typing import Literal

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from vedette_gateway.state import State
from vedette_gateway.updates.model_store import ModelStore
from vedette_gateway.updates.pairing import Pairing
from vedette_gateway.updates.signed_bundle import model_topic, signed_lines, verified
from vedette_models.bundles.file import Kind
from vedette_models.errors import BundleError
from vedette_models.files import write_atomically

TOPIC_END = ".rollback"


class Order(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    kind: Kind
    target: str
    serial: int  # of the same series as the pushes'
    drop: str  # which no push has, so that neither can pass for the other


class OrderResult(msgspec.Struct, frozen=True):
    serial: int
    is_done: bool
    text: str


def order_topic(site: str, kind: str) -> str:
    return model_topic(site, kind + TOPIC_END)


def sign_order(order: Order, key: Ed25519PrivateKey) -> bytes:
    return signed_lines(order, key)


def verify_order(payload: bytes, pairing: Pairing) -> Order:
    order = verified(payload, pairing.key, Order)
    if order.target != pairing.site:
        raise BundleError(f"it is meant for the site {order.target}")
    return order


def obey(state: State, pairing: Pairing, payload: bytes, now_ms: int) -> OrderResult | None:
    """None if it has been dealt with before, as a retained one often has. Raises BundleError if it is not the hub's."""
    order = verify_order(payload, pairing)
    results = order_results(state)
    if order.kind in results and order.serial <= results[order.kind].serial:
        return None
    model_store = ModelStore(state.models)
    slot = model_store.index().slots[order.kind]
    newest = slot.shadow or (slot.stack or ["the starter"])[-1]
    if order.serial < slot.serial:
        result = OrderResult(order.serial, False, "a later push has come")
    elif newest != order.drop:
        result = OrderResult(order.serial, False, f"it names {order.drop}, and the newest model is now {newest}")
    else:
        outcome = model_store.roll_back(order.kind, now_ms)
        result = OrderResult(order.serial, True, f"dropped {outcome.bundle}; {outcome.reason}")
    write_atomically(_results_file(state), msgspec.json.encode(results | {order.kind: result}))
    return result


def order_results(state: State) -> dict[str, OrderResult]:
    try:
        return msgspec.json.decode(_results_file(state).read_bytes(), type=dict[str, OrderResult])
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        return {}


def _results_file(state: State) -> Path:
    return state.models / "orders.json"
