"""What a mark as normal covers."""

from datetime import tzinfo

from vedette_gateway.records.patterns import SAME_HOUR_MS, AnomalyPattern, Pattern
from vedette_gateway.settings.calendar import local
from vedette_gateway.times import duration
from vedette_gateway.wording.units import Units
from vedette_models.channels import channel


def describe_coverage(pattern: Pattern, units: Units, zone: tzinfo) -> str:
    if not isinstance(pattern, AnomalyPattern):
        return f"another {pattern.name} between this host and {pattern.peer}"
    name = pattern.channel
    size = {
        "up": f"rising to {units.level(name, pattern.furthest)} at most",
        "down": f"falling to {units.level(name, pattern.furthest)} at most",
        "jitter": f"jittering by up to {units.difference(name, pattern.furthest)}",
        "still": f"standing still at {units.level(name, pattern.extreme)}",
        "shape": "moving in an unusual way within its range",
    }[pattern.trend]
    earliest = local(pattern.began - SAME_HOUR_MS, zone)
    latest = local(pattern.began + SAME_HOUR_MS, zone)
    hours = f"between {earliest:%H:%M} and {latest:%H:%M}{' UTC' if latest.tzname() == 'UTC' else ''}"
    return f"{channel(name).label.lower()} {size}, for up to {duration(pattern.longest_ms)}, starting {hours}"
