"""The models on a gateway, for `vedette model list` and the web page."""

from pathlib import Path
from typing import Any

import msgspec

from vedette_gateway.state import State
from vedette_gateway.store.database import opened
from vedette_gateway.store.shadow import shadow_totals
from vedette_gateway.times import iso
from vedette_gateway.updates.model_store import ModelStore
from vedette_models.bundles.feature_sets import is_machine_bundle
from vedette_models.bundles.file import load_bundle, starter_path
from vedette_models.errors import BundleError


def describe_models(state: State, is_traffic_watched: bool = True) -> dict[str, Any]:
    model_store = ModelStore(state.models)
    index = model_store.index()
    models: list[dict[str, Any]] = []
    for kind, slot in index.slots.items():
        names = [name for name in [slot.shadow, *reversed(slot.stack)] if name]
        in_use = model_store.in_use(kind)
        in_use_role = "in use" if kind == "sensors" or is_traffic_watched else "ready, with no traffic watched"
        usable = [name for name in names if model_store.is_usable(name)]
        roles = {slot.shadow: "in shadow"} | dict.fromkeys(in_use, in_use_role)
        listed = [(model_store.path(name), roles.get(name, "kept")) for name in usable]
        listed.append((starter_path(kind), in_use_role if all(map(model_store.is_machine, in_use)) else "kept"))
        listed += [(model_store.path(name), "retired") for name in names if name not in usable]
        for path, role in listed:
            models.append({"kind": kind, "role": role, "starter": path == starter_path(kind), **_facts(path)})
    for model in models:
        if model["role"] == "in shadow" and state.database.exists():
            with opened(state.database) as database:
                model["shadow"] = shadow_totals(database, model["id"])
    history = [
        msgspec.structs.asdict(outcome) | {"time": iso(outcome.time // 1000 * 1000)}
        for outcome in reversed(index.outcomes)
    ]
    return {"models": models, "history": history}


def _facts(path: Path) -> dict[str, Any]:
    try:
        bundle = load_bundle(path)
    except (BundleError, OSError):
        return {"id": path.stem, "role": "damaged", "feature_set": None, "bytes": 0, "training": {}}
    manifest = bundle.manifest
    return {
        **({"machines": list(manifest.calibration["memories"])} if is_machine_bundle(bundle) else {}),
        "id": bundle.id,
        "feature_set": manifest.feature_set,
        "bytes": path.stat().st_size,
        "training": manifest.training,
    }
