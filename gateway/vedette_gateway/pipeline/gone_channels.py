"""Channels that have ended on purpose, which is no failure of a sensor."""

from collections.abc import Sequence

from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_models.errors import VedetteError


def forget_channels(pipeline: Pipeline, node: str, names: Sequence[str]) -> None:
    """On the owner's word that their sensor is gone for good. All of them or none."""
    pipeline.commit()
    for name in names:
        if reason := _why_watched(pipeline, node, name):
            raise VedetteError(reason)
    _forget(pipeline, node, names)


def forget_vacated_channels(pipeline: Pipeline) -> None:
    """A probe that is made to give `temperature` leaves its own channel."""
    for node, info in pipeline.nodes.items():
        serial = (info.health or {}).get("main_probe")
        if serial and not _why_watched(pipeline, node, f"probe_{serial}"):
            _forget(pipeline, node, [f"probe_{serial}"])


def _why_watched(pipeline: Pipeline, node: str, name: str) -> str | None:
    checks = pipeline.detector.checks_of(node)
    if checks is None or name not in checks.missing.channels:
        return f"{node} has no channel {name!r} that is being watched"
    if name in checks.limits.channels:  # it would guard nothing, with nobody told
        return f"a limit on {node} needs {name}; change or remove that limit first"
    if not checks.missing.channels[name].n_missed:
        return f"{node} still gives {name}"
    return None


def _forget(pipeline: Pipeline, node: str, names: Sequence[str]) -> None:
    checks = pipeline.detector.checks[pipeline.detector.slots[node]]
    for name in names:
        checks.forget_channel(name, pipeline.changes.add)
        pipeline.nodes[node].values.pop(name, None)
    pipeline.checkpoint(node)
