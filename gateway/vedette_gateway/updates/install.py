"""Checks a bundle, tries it, and puts it in the model store. The running daemon then swaps it in."""

from functools import partial
from typing import Literal

from vedette_gateway.state import State
from vedette_gateway.store.database import connect, opened
from vedette_gateway.times import DAY_MS, Clock
from vedette_gateway.traffic.watcher import Watcher
from vedette_gateway.updates.machine_trial import try_machine_model
from vedette_gateway.updates.model_store import ModelStore, Outcome
from vedette_gateway.updates.trial import Findings, TooSlowError, try_sensor_model, try_traffic_model
from vedette_models.bundles.feature_sets import is_machine_bundle
from vedette_models.bundles.file import Bundle, load_bundle
from vedette_models.errors import BundleError
from vedette_models.sensor_model import SensorModel
from vedette_models.tables.model import MachineModel

Mode = Literal["trial", "shadow", "untried"]  # "untried" puts it in use with no history, or if it does a little worse
Result = Literal["installed", "shadow", "refused"]
SHADOW_MS = 7 * DAY_MS
RETRY_MS = DAY_MS


def install(state: State, bundle: Bundle, mode: Mode, clock: Clock, serial: int | None = None) -> Outcome:
    model_store = ModelStore(state.create().models)
    result: Result
    try:
        result, reason = _judge(state, model_store, bundle, mode)
    except BundleError as error:
        result, reason = "refused", str(error)
    outcome = Outcome(clock.wall_ms(), bundle.manifest.kind, bundle.id, result, reason, serial)
    promotion_ms = None if mode == "shadow" else outcome.time + SHADOW_MS
    model_store.record(outcome, None if result == "refused" else bundle, promotion_ms)
    return outcome


def promote(state: State, clock: Clock) -> list[Outcome]:
    """Tries each model whose week in shadow is up on the history of that week. With still none, it waits on."""
    model_store = ModelStore(state.models)
    outcomes = []
    for bundle_id in model_store.due_for_promotion(clock.wall_ms()):
        bundle = load_bundle(model_store.path(bundle_id))
        outcome = partial(Outcome, clock.wall_ms(), bundle.manifest.kind, bundle_id)
        try:
            findings = _try(state, model_store, bundle)
        except BundleError as error:
            findings = Findings(str(error), is_worse=True)
        if bundle_id not in model_store.due_for_promotion(clock.wall_ms()):  # the owner has dropped it meanwhile
            continue
        if findings is None:
            model_store.postpone_promotion(bundle.manifest.kind, clock.wall_ms() + RETRY_MS)
            continue
        outcomes.append(outcome("dropped" if findings.is_worse else "installed", f"after a week, {findings.text}"))
        model_store.record(outcomes[-1], None if findings.is_worse else bundle)
    return outcomes


def _judge(state: State, model_store: ModelStore, bundle: Bundle, mode: Mode) -> tuple[Result, str]:
    (SensorModel if bundle.manifest.kind == "sensors" else Watcher)(bundle)  # one that cannot run is refused
    if bundle.id in model_store.in_use(bundle.manifest.kind):
        return "installed", "it was in use already"
    try:
        findings = _try(state, model_store, bundle)
    except BundleError as error:
        if mode != "shadow" or isinstance(error, TooSlowError):
            raise
        findings = Findings(str(error))
    if mode == "shadow":
        return "shadow", f"as asked; {findings.text}" if findings else "as asked"
    if findings is not None and findings.is_worse and mode != "untried":
        return "shadow", f"{findings.text}; it is tried again in a week"
    if findings is not None:
        return "installed", findings.text
    if mode == "untried":
        return "installed", "as asked, untried"
    return "shadow", "there is no history to try it on; it is tried again in a week"


def _try(state: State, model_store: ModelStore, bundle: Bundle) -> Findings | None:
    if not state.database.exists():
        connect(state.database).close()
    with opened(state.database) as database:
        if is_machine_bundle(bundle):
            return Findings(try_machine_model(MachineModel(bundle), database))
        if bundle.manifest.kind == "sensors":
            return try_sensor_model(SensorModel(bundle), model_store.active("sensors", SensorModel), database)
        return try_traffic_model(Watcher(bundle).model, model_store.active("traffic", Watcher).model, database)
