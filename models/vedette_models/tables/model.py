"""A machine's model: RESTADM's network, and the memories of one or more machines that have the same channels."""

from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from vedette_models.arrays import Doubles, Ints, decode_array, encode_array
from vedette_models.bundles.feature_sets import (
    MACHINE_FEATURE_SET,
    NODE_FEATURE_SET,
    is_machine_bundle,
    refuse_if_retired,
)
from vedette_models.bundles.file import Bundle
from vedette_models.channels import MAX_CHANNELS
from vedette_models.errors import BundleError, DataError
from vedette_models.series.packing import unpack
from vedette_models.series.scoring import Reconstructor
from vedette_models.tables.features import MIN_ROWS, TableFeatures, features_for
from vedette_models.tables.learning import learn
from vedette_models.tables.names import is_machines_own, match_channels
from vedette_models.tables.scoring import Memory, TableScorer

MAX_ROWS = 200_000  # of each machine; only its latest are learned
MAX_MACHINES = 100
MAX_SERIES = 1600  # machines times channels, so that the bundle can be read
MIN_CHANNEL_SHARE = 0.75


class Rows(NamedTuple):
    """One machine's ordinary rows, oldest first."""

    values: Doubles  # (n_rows, n_channels), with NaN where missing
    times_ms: Ints | None = None


class Calibration(msgspec.Struct, frozen=True):
    memories: dict[str, Memory]  # by the name of each machine that was learned


class MachineModel:
    def __init__(self, bundle: Bundle) -> None:
        refuse_if_retired(bundle)
        if not is_machine_bundle(bundle):
            raise BundleError("this bundle is not a machine's model")
        self.id = bundle.id
        self.features = bundle.part("features", TableFeatures)
        self.reconstructor = Reconstructor.of(bundle)
        n_channels = len(self.features.channels)
        try:
            self.memories = msgspec.convert(bundle.manifest.calibration, Calibration, dec_hook=decode_array).memories
            for memory in self.memories.values():
                unpack(memory.states, self.features.layout, 2 * n_channels)
        except ValueError as error:
            raise BundleError(f"the bundle's calibration section is not valid: {error}") from error
        if not self.memories or not all(memory.is_sound(n_channels) for memory in self.memories.values()):
            raise BundleError("the bundle's memory does not fit its own feature definition")

    def suits(self, node: str, channels: Collection[str]) -> bool:
        """The node has most of its channels. If any room may have those, its name must fit too."""
        matches = list(filter(None, match_channels(self.features.channels, channels)))
        has_most = len(matches) >= MIN_CHANNEL_SHARE * len(self.features.channels)
        return has_most and (node in self.memories or any(map(is_machines_own, matches)))

    def scorer(self, name: str | None, first_row: Doubles) -> TableScorer:
        """For a machine that starts now. One whose name was not learned is taken for the one that it is most like."""
        memory = self.memories.get(name or "")
        memory = memory or min(self.memories.values(), key=lambda learned: learned.relations.distance_from(first_row))
        return self.resume(deepcopy(memory))

    def resume(self, memory: Memory) -> TableScorer:
        return TableScorer(self.features, self.reconstructor, memory)


def model_for(models: Sequence[MachineModel], node: str, channels: Collection[str]) -> MachineModel | None:
    """The newest that suits it, and one that has learned it by name before any other. `models` are oldest first."""
    suitable = [model for model in reversed(models) if model.suits(node, channels)]
    return max(suitable, key=lambda model: node in model.memories, default=None)


def learn_machines(network: Bundle, machines: Mapping[str, Rows], channels: tuple[str, ...], period_ms: int) -> Bundle:
    """A machine's bundle, with the network of the starter or of any other RESTADM. Call `check_size` first."""
    refuse_if_retired(network)
    if network.manifest.feature_set not in (NODE_FEATURE_SET, MACHINE_FEATURE_SET):
        raise BundleError("a machine's model can start only from a RESTADM")
    machines = {name: latest_rows(rows) for name, rows in machines.items()}
    features = features_for(channels, period_ms, min(len(rows.values) for rows in machines.values()))
    reconstructor = Reconstructor.of(network)
    calibration = Calibration({name: learn(features, reconstructor, *rows) for name, rows in machines.items()})
    manifest = msgspec.structs.replace(
        network.manifest,
        feature_set=MACHINE_FEATURE_SET,
        features=msgspec.to_builtins(features),
        calibration=msgspec.to_builtins(calibration, enc_hook=encode_array),
        training=network.manifest.training | {"n_rows": sum(len(rows.values) for rows in machines.values())},
    )
    return replace(network, manifest=manifest)


def latest_rows(rows: Rows) -> Rows:
    kept = np.flatnonzero(np.isfinite(rows.values).any(axis=1))[-MAX_ROWS:]
    return Rows(rows.values[kept], None if rows.times_ms is None else rows.times_ms[kept])


def check_size(machines: Mapping[str, Rows], channels: tuple[str, ...], min_rows: int = MIN_ROWS) -> None:
    if len(channels) > MAX_CHANNELS:
        raise DataError(f"there are {len(channels)} channels, and a model takes at most {MAX_CHANNELS}")
    if len(machines) > (most := min(MAX_MACHINES, MAX_SERIES // len(channels))):
        raise DataError(f"there are {len(machines)} machines, and a model of such machines takes at most {most}")
    for name, rows in machines.items():
        if (n_rows := np.isfinite(rows.values).any(axis=1).sum()) < min_rows:
            raise DataError(f"{name} has {n_rows} rows with values, and at least {min_rows} are needed")
