"""Starts a room model from another bundle, and fits its features to a site's channels."""

from collections.abc import Sequence

import numpy as np
import torch

from vedette_cloud.training.export import load_weights, weights_of
from vedette_models.bundles.file import Bundle
from vedette_models.channels import KNOWN
from vedette_models.errors import BundleError
from vedette_models.networks.room import RoomNetwork
from vedette_models.rooms.recording import Recording
from vedette_models.sensors.layout import FEATURE_SET, MAX_SIGNALS, Features, Layout, Signal

PAPER_LAGS = tuple(range(9, -1, -1))
SPREAD_IN_FLOORS = 50
UNSCORED = ("deauth", "probes", "retries", "stations")  # they come and go with passers-by


def features_for(logs: Sequence[Recording], start: Bundle | None, preset: str) -> tuple[Features, list[str]]:
    """The starting bundle's signals and the logs' further channels, and those for which there was no room."""
    is_room_model = start and start.manifest.feature_set == FEATURE_SET
    base = start.part("features", Features) if start and is_room_model else Features()
    logged = list(dict.fromkeys(name for log in logs for name in log.room))
    spreads = {
        name: max(np.ptp(np.nanpercentile(log.room[name], [1, 99])) for log in logs if name in log.room)
        for name in logged
        if name not in UNSCORED and name not in [signal.name for signal in base.signals]
    }
    standard = {signal.name: signal for signal in Features().signals}
    added = [
        standard.get(name) or Signal(name, float(f"{spread / SPREAD_IN_FLOORS:.3g}"))
        for name, spread in sorted(spreads.items(), key=lambda item: item[0] not in KNOWN)
        if spread > 0 or name in standard
    ]
    # A node's state is bounded, so signals that no node here has give way, the last ones first.
    signals = list(base.signals)
    for signal in reversed(base.signals):
        if (
            len(signals) + len(added) > MAX_SIGNALS
            and signal.channel not in logged
            and signal.channel not in ("temperature", "humidity")
        ):
            signals.remove(signal)
    signals += added
    lags = PAPER_LAGS if preset == "paper" and not is_room_model else base.lags
    return Features(tuple(signals[:MAX_SIGNALS]), lags), [signal.name for signal in signals[MAX_SIGNALS:]]


def inherit(network: RoomNetwork, layout: Layout, bundle: Bundle) -> bool:
    """Copies what fits. Returns whether that was a whole room model, rather than only its inner layers."""
    if bundle.manifest.kind != "sensors":
        raise BundleError("a room model can start only from a RESTADM, and this bundle is for traffic")
    n_loaded = load_weights(network, bundle)
    if n_loaded < len(network.state_dict()) / 2:
        raise BundleError("the bundle to start from has other widths; choose the --preset that it was trained with")
    if bundle.manifest.feature_set != FEATURE_SET:
        return False
    old, weights = Layout(bundle.part("features", Features)), weights_of(bundle)
    pairs = [(place, old.names.index(name)) for place, name in enumerate(layout.names) if name in old.names]

    def columns(width: int) -> tuple[list[int], list[int]]:
        """Features come in blocks of one for each signal."""
        blocks = range(width // layout.n_signals)
        return (
            [block * layout.n_signals + new for block in blocks for new, _ in pairs],
            [block * old.n_signals + before for block in blocks for _, before in pairs],
        )

    model = network.restadm
    with torch.no_grad():
        to, source = columns(layout.n_inputs - 1)
        model.embed.weight[:, [*to, -1]] = weights["restadm.embed.weight"][:, [*source, -1]]
        to, source = columns(layout.n_outputs)
        model.head.weight[to], model.head.bias[to] = (
            weights[f"restadm.head.{part}"][source] for part in ("weight", "bias")
        )
    return True
