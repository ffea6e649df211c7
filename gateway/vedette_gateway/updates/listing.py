"""The models on a gateway, for `vedette model list` and the web page."""

from collections.abc import Mapping
from pathlib import Path
from typing import NotRequired, TypedDict

from vedette_gateway.state import State
from vedette_gateway.store.database import opened
from vedette_gateway.store.shadow import shadow_totals
from vedette_gateway.times import iso
from vedette_gateway.updates.model_store import ModelStore
from vedette_models.bundles.feature_sets import is_machine_bundle
from vedette_models.bundles.file import Kind, load_bundle, starter_path
from vedette_models.errors import BundleError


class ListedModel(TypedDict):
    kind: str
    role: str
    starter: bool
    id: str
    feature_set: str | None
    bytes: int
    training: Mapping[str, object]
    machines: NotRequired[list[str]]
    shadow: NotRequired[dict[str, int]]


class ListedOutcome(TypedDict):
    time: str
    kind: str
    bundle: str
    result: str
    reason: str
    serial: int | None


class ModelListing(TypedDict):
    models: list[ListedModel]
    history: list[ListedOutcome]


def describe_models(state: State, is_traffic_watched: bool = True) -> ModelListing:
    model_store = ModelStore(state.models)
    index = model_store.index()
    models: list[ListedModel] = []
    for kind, slot in index.slots.items():
        names = [name for name in [slot.shadow, *reversed(slot.stack)] if name]
        in_use = model_store.in_use(kind)
        in_use_role = "in use" if kind == "sensors" or is_traffic_watched else "ready, with no traffic watched"
        usable = [name for name in names if model_store.is_usable(name)]
        roles = {slot.shadow: "in shadow"} | dict.fromkeys(in_use, in_use_role)
        listed = [(model_store.path(name), roles.get(name, "kept")) for name in usable]
        listed.append((starter_path(kind), in_use_role if all(map(model_store.is_machine, in_use)) else "kept"))
        listed += [(model_store.path(name), "retired") for name in names if name not in usable]
        models += [_listed(kind, role, path) for path, role in listed]
    for model in models:
        if model["role"] == "in shadow" and state.database.exists():
            with opened(state.database) as database:
                model["shadow"] = shadow_totals(database, model["id"])
    history = [
        ListedOutcome(
            time=iso(one.time // 1000 * 1000),
            kind=one.kind,
            bundle=one.bundle,
            result=one.result,
            reason=one.reason,
            serial=one.serial,
        )
        for one in reversed(index.outcomes)
    ]
    return {"models": models, "history": history}


def _listed(kind: Kind, role: str, path: Path) -> ListedModel:
    is_starter = path == starter_path(kind)
    try:
        bundle = load_bundle(path)
    except (BundleError, OSError):
        return ListedModel(
            kind=kind, role="damaged", starter=is_starter, id=path.stem, feature_set=None, bytes=0, training={}
        )
    manifest = bundle.manifest
    model = ListedModel(
        kind=kind,
        role=role,
        starter=is_starter,
        id=bundle.id,
        feature_set=manifest.feature_set,
        bytes=path.stat().st_size,
        training=manifest.training,
    )
    if is_machine_bundle(bundle):
        model["machines"] = list(manifest.calibration["memories"])
    return model
