"""The names by which a RESTADM's bundle says what makes its network's input."""

from vedette_models.bundles.file import Bundle
from vedette_models.errors import BundleError

NODE_FEATURE_SET = "windows-1"
MACHINE_FEATURE_SET = "table-windows-1"
# Nothing runs these any more.
RETIRED_FEATURE_SETS = frozenset({"room-views-1", "series-1", "series-windows-1", "channel-views-2", "machine-views-1"})
RETIRED_ADVICE = "its features are those of an earlier Vedette; `vedette retrain` or `train sensors` makes a new one"


def refuse_if_retired(bundle: Bundle) -> None:
    if bundle.manifest.feature_set in RETIRED_FEATURE_SETS:
        raise BundleError(f"the bundle cannot be used: {RETIRED_ADVICE}")


def is_machine_bundle(bundle: Bundle) -> bool:
    return bundle.manifest.feature_set == MACHINE_FEATURE_SET
