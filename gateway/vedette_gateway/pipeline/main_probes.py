"""A probe that is made to give `temperature` leaves its own channel, which is no failure of a sensor."""

from vedette_gateway.pipeline.pipeline import Pipeline


def forget_vacated_channels(pipeline: Pipeline) -> None:
    """One that a limit names goes on being missed, since that limit now guards nothing."""
    changed = []
    for node, info in pipeline.nodes.items():
        serial = (info.health or {}).get("main_probe")
        checks = pipeline.detector.checks_of(node) if serial else None
        name = f"probe_{serial}"
        if not checks or name in checks.limits.channels:
            continue
        history = checks.missing.channels.get(name)
        if history and history.n_missed:
            del checks.missing.channels[name]
            info.values.pop(name, None)
            changed.append(node)
    if changed:
        pipeline.checkpoint(*changed)
