"""Says so when new settings leave a node with no limit, or nobody to tell. A slip or a cut-off file can do that."""

import threading

from vedette_gateway.detection.limits.bounds import bounds_for
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.settings.schema import Settings


def warn_of_losses(pipeline: Pipeline, old: Settings, new: Settings) -> None:
    nodes = [node for node, info in pipeline.nodes.items() if not info.retired]
    unguarded = _guarded(old, nodes) - _guarded(new, nodes)
    if unguarded:
        places = ", ".join(f"{channel} of {new.label_of(node)}" for node, channel in sorted(unguarded))
        pipeline.tell(f"The settings have changed, and NO LIMIT now guards: {places}")
    if old.notify.has_recipients and not new.notify.has_recipients:
        threading.Thread(target=_tell_of_last_message, args=(old,), name="last message", daemon=True).start()


def _guarded(settings: Settings, nodes: list[str]) -> set[tuple[str, str]]:
    limits = settings.limits_by_node()
    return {(node, bound.channel) for node in nodes for bound in bounds_for(node, limits)}


def _tell_of_last_message(old: Settings) -> None:
    """Their lines have gone with them."""
    from vedette_gateway.outputs.notifications.recipients import tell_directly

    tell_directly(old, "The settings have changed, and NOBODY will be told of alarms")
