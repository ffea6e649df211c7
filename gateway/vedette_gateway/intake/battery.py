"""Whether a device's battery is low, from a flag, a state or a percentage."""

from collections.abc import Mapping

LOW_PERCENT = 10
FRESH_PERCENT = 40  # the figure rises again with the temperature, so a little more means nothing
MOST_VOLTS = 5
HALF = 0.5  # Zigbee counts in halves of a per cent
NAMES = frozenset({"battery_low", "battery_ok", "battery_state", "battery", "batt"})


def is_battery_low(said: Mapping[str, object], percent_before: object = None) -> bool | None:
    """None if it gives none, or one that changes nothing."""
    if (flag := said.get("battery_low")) in (True, False):
        return bool(flag)
    if said.get("battery_state") in ("low", "medium", "high"):
        return said["battery_state"] == "low"
    share = said.get("battery_ok")  # rtl_433's: 0 or 1, and from some sensors anything between
    percent = 100 * share if isinstance(share, int | float) else said.get("battery", said.get("batt"))
    if not isinstance(percent, int | float) or isinstance(percent, bool):
        return None
    if _is_volts(percent) and percent % HALF:
        return False
    if _is_volts(percent) or (_is_volts(percent_before) and percent < MOST_VOLTS):
        return None
    return None if LOW_PERCENT < percent < FRESH_PERCENT else percent <= LOW_PERCENT


def _is_volts(figure: object) -> bool:
    """Some devices call their voltage `battery`."""
    return isinstance(figure, float) and figure < MOST_VOLTS and not figure.is_integer()
