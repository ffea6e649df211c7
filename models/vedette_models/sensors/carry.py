"""Moves what nodes have learned from one feature definition to another, so that a new model starts calibrated."""

from vedette_models.sensors.layout import Layout, States


def carry_over(old: Layout, old_states: States, new: Layout, new_states: States) -> None:
    """Fills in `new_states` for the signals that both define alike. The others are left as they are."""
    if old.features == new.features:
        new_states[:] = old_states
        return
    scales = [(signal.name, signal.log_offset) for signal in old.signals]
    shared = [index for index, signal in enumerate(new.signals) if (signal.name, signal.log_offset) in scales]
    signals = shared, [old.names.index(new.names[index]) for index in shared]
    names = [name for name in new.channels if name in old.channels]
    channels = [new.channels.index(name) for name in names], [old.channels.index(name) for name in names]
    for field in new.dtype.names or ():
        if field == "history":  # the window refills within minutes
            continue
        if new_states[field].ndim == 1 or field == "trail_minutes":
            new_states[field] = old_states[field]
        else:
            to, source = channels if field == "sums" else signals
            new_states[field][..., to] = old_states[field][..., source]
