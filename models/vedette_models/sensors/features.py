"""The feature definition that a bundle carries."""

from typing import Annotated

import msgspec

from vedette_models.bundles.file import Bundle
from vedette_models.errors import BundleError

FEATURE_SET = "channel-views-2"
RETIRED_FEATURE_SETS = frozenset({"room-views-1", "series-1", "series-windows-1"})  # nothing runs them any more
RETIRED_ADVICE = "its features are those of an earlier Vedette; `vedette retrain` makes a new one"


def refuse_if_retired(bundle: Bundle) -> None:
    if bundle.manifest.feature_set in RETIRED_FEATURE_SETS:
        raise BundleError(f"the bundle cannot be used: {RETIRED_ADVICE}")


class Features(msgspec.Struct, frozen=True):
    """Every span in the features is a share of the day, so these two fit them to data of any period."""

    step_ms: Annotated[int, msgspec.Meta(gt=0)] = 300_000
    steps_per_hour: Annotated[int, msgspec.Meta(gt=0)] = 12

    @property
    def hour_ms(self) -> int:
        return self.step_ms * self.steps_per_hour

    @property
    def day_ms(self) -> int:
        return 24 * self.hour_ms
