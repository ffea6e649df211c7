"""What an anomaly showed, and what is usual."""

from vedette_gateway.records.evidence import Jitter, LevelChange, OddShape, Standstill
from vedette_gateway.times import duration
from vedette_gateway.wording.units import Units
from vedette_models.channels import channel

LEARNING = "still learning what is usual"


def describe_change(change: LevelChange, peak: float | None, units: Units) -> str:
    name = change.channel
    text = f"{channel(name).label} {_movement(change, units)}; {_usual_range(change, units)}"
    if change.course is None or not change.course.length_ms:
        return text
    latest = units.level(name, change.course.value)
    worst = latest if peak is None else units.level(name, peak)
    text += f". After {duration(change.course.length_ms)} it stands at {latest}{_rate_suffix(name)}"
    return text if worst == latest else f"{text}; at worst {worst}"


def describe_jitter(jitter: Jitter, units: Units) -> str:
    size = units.difference(jitter.channel, jitter.size)
    usual = LEARNING
    if jitter.usual_size is not None:
        usual = f"usually under {units.difference(jitter.channel, jitter.usual_size)}"
    lasted = f" for {duration(jitter.course.length_ms)}" if jitter.course and jitter.course.length_ms else ""
    return f"{channel(jitter.channel).label} is jittering by about {size} between readings{lasted}; {usual}"


def describe_standstill(standstill: Standstill, units: Units) -> str:
    name = standstill.channel
    low, high = standstill.usual
    usual = f"{units.level(name, low, with_unit=False)} and {units.level(name, high)}"
    stood = f"has stood at about {units.level(name, standstill.value)} for {duration(standstill.still_ms)}"
    return f"{channel(name).label} {stood}; it usually keeps moving between {usual}"


def describe_shape(shape: OddShape, units: Units) -> str:
    name = shape.channel
    low, high = shape.usual
    usual = f"{units.level(name, low, with_unit=False)} to {units.level(name, high)}"
    lasted = f" for {duration(shape.course.length_ms)}" if shape.course and shape.course.length_ms else ""
    return f"{channel(name).label} has been rising and falling at an unusual pace{lasted}, within its usual {usual}"


def _movement(change: LevelChange, units: Units) -> str:
    name = change.channel
    now = units.level(name, change.value) + _rate_suffix(name)
    if change.before is None:
        return f"is {now}"
    verb = "rose" if change.value > change.before else "fell"
    took = duration(change.took_ms)
    if change.is_ratio:
        return f"{verb} from {units.level(name, change.before, with_unit=False)} to {now} in {took}"
    return f"{verb} {units.difference(name, abs(change.value - change.before))} in {took} to {now}"


def _usual_range(change: LevelChange, units: Units) -> str:
    if change.usual is None:
        return LEARNING
    name = change.channel
    bounds = dict.fromkeys(units.level(name, bound, with_unit=False) for bound in change.usual)
    when = " at this hour" if change.is_by_hour else ""
    text = f"usually {' to '.join(bounds)} {units.name(name)}".rstrip() + (_rate_suffix(name) or when)
    if not change.is_in_range:
        return text
    expected = None if change.expected is None else units.level(name, change.expected)
    if expected in (None, units.level(name, change.value)):
        return f"{text}, and not changing like this"
    return f"{text}, but {expected} was expected just then"


def _rate_suffix(name: str) -> str:
    return " a minute" if channel(name).is_count else ""
