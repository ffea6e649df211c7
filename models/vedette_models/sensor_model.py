"""The models that a gateway scores its nodes with: RESTADM for every node, and the memories of any machines."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from vedette_models.bundles.feature_sets import MACHINE_FEATURE_SET, NODE_FEATURE_SET, refuse_if_retired
from vedette_models.bundles.file import Bundle, load_bundle, starter_path
from vedette_models.errors import BundleError
from vedette_models.series.scoring import Reconstructor
from vedette_models.tables.model import MachineModel

Threshold = Annotated[float, msgspec.Meta(gt=0)]


class Thresholds(msgspec.Struct, frozen=True):
    notice: Threshold = 1.45  # of oddness
    alarm: Threshold = 6.0  # of the error, in the series' units


class SensorModel:
    """With a machine's bundle alone, the starter scores the other nodes."""

    def __init__(self, bundle: Bundle, machines: Sequence[MachineModel] = ()) -> None:
        self.machines = tuple(machines)  # oldest first
        if bundle.manifest.feature_set == MACHINE_FEATURE_SET:
            self.machines += (MachineModel(bundle),)
            bundle = load_bundle(starter_path("sensors"))
        refuse_if_retired(bundle)
        if (found := bundle.manifest.feature_set) != NODE_FEATURE_SET:
            raise BundleError(
                f"the bundle needs the feature set {found!r}, and rooms are scored with {NODE_FEATURE_SET!r}"
            )
        self.id = bundle.id
        self.thresholds = bundle.part("calibration", Thresholds)
        self.reconstructor = Reconstructor.of(bundle)

    @property
    def ids(self) -> list[str]:
        return [self.id, *(machine.id for machine in self.machines)]
