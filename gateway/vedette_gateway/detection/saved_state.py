"""One node's detection state as bytes: named, versioned, and refused whole if it no longer fits."""

import msgspec
import numpy as np

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.node_checks import NodeChecks
from vedette_gateway.detection.series import Channels
from vedette_models.sensors.features import Features
from vedette_models.sensors.state import States, state_dtype

# Raise this when a field keeps its name and shape but changes its meaning. Other changes are noticed anyway.
VERSION = 2


class _Array(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data: bytes


class _SavedSeries(msgspec.Struct, forbid_unknown_fields=True):
    channels: Channels
    arrays: dict[str, _Array]


class _SavedNode(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    checks: NodeChecks
    features: Features
    series: list[_SavedSeries]
    machine: bytes | None


def encode_node(detector: Detector, node: str) -> bytes:
    scorer = detector.scorer
    series = [_SavedSeries(channels, _as_arrays(state)) for channels, state in scorer.series.of_node(node).items()]
    checks = detector.checks[detector.slots[node]]
    return msgspec.msgpack.encode(
        _SavedNode(VERSION, checks, scorer.model.features, series, scorer.machines.encode(node))
    )


def restore_node(detector: Detector, node: str, content: bytes) -> bool:
    """Returns whether it fitted. If not, the detector is left as it was."""
    try:
        saved = msgspec.msgpack.decode(content, type=_SavedNode)
        states = {series.channels: _as_state(series) for series in saved.series}
        if saved.version != VERSION or saved.features != detector.scorer.model.features:
            return False
        detector.scorer.machines.restore(node, saved.machine)
    except (msgspec.DecodeError, ValueError):
        return False
    detector.restore(node, saved.checks)
    detector.scorer.series.restore(node, states)
    return True


def _as_arrays(state: States) -> dict[str, _Array]:
    fields = {name: state[name] for name in state.dtype.names or ()}
    return {name: _Array(field.dtype.str, field.shape, field.tobytes()) for name, field in fields.items()}


def _as_state(series: _SavedSeries) -> States:
    state = np.zeros(1, state_dtype(len(series.channels)))
    expected = {name: (state[name].dtype.str, state[name].shape) for name in state.dtype.names or ()}
    if {name: (array.dtype, array.shape) for name, array in series.arrays.items()} != expected:
        raise ValueError("the saved arrays are not those of today's features")
    for name, array in series.arrays.items():
        state[name] = np.frombuffer(array.data, array.dtype).reshape(array.shape)
    return state
