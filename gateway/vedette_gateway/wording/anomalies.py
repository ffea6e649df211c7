"""What an anomaly showed, and what is usual."""

from vedette_gateway.records.evidence import ClimbingLows, Forecast, Jitter, LevelChange, OddShape, Standstill
from vedette_gateway.records.incident import Incident
from vedette_gateway.times import HOUR_MS, MINUTE_MS, duration
from vedette_gateway.wording.units import Units
from vedette_models.channels import channel

LEARNING = "still learning what is usual"
SPAN_FROM_MS = 2 * HOUR_MS  # a forecast that is less sure is given as a span
COARSE_FROM_MS = 6 * HOUR_MS


def describe_change(change: LevelChange, incident: Incident, units: Units) -> str:
    """No value is said to hold now, since its node may have gone silent."""
    name = change.channel
    sentences = [f"{channel(name).label} {_movement(change, incident, units)}; {_usual_range(change, units)}"]
    course = change.course
    if course and course.length_ms:
        latest = units.level(name, course.value) + _rate_suffix(change)
        when = f" at {units.clock(course.value_at, incident.opened)}" if course.value_at else ""
        text = f"After {duration(course.length_ms)} it read {latest}{when}"
        if incident.closed is not None and incident.ending == "recovered":
            text = f"It lasted {duration(course.length_ms)}, and came back to {latest}"
        worst = None if incident.peak in (None, course.value) else units.level(name, incident.peak or 0)
        sentences.append(f"{text}; at worst {worst}" if worst else text)
    if course and course.forecast and incident.closed is None:
        sentences.append(describe_forecast(name, course.forecast, units))
    return ". ".join(sentences)


def describe_forecast(name: str, forecast: Forecast, units: Units) -> str:
    step_ms = HOUR_MS if forecast.limit_at - forecast.made > COARSE_FROM_MS else 10 * MINUTE_MS

    def clock(time_ms: int) -> str:
        return units.clock(max(round(time_ms / step_ms), forecast.made // step_ms + 1) * step_ms, forecast.made)

    when = f"at about {clock(forecast.limit_at)}"
    if forecast.latest - forecast.earliest > SPAN_FROM_MS:
        when = f"between {clock(forecast.earliest)} and {clock(forecast.latest)}"
    return f"At this rate it passes {units.bound(name, forecast.bound)} {when}"


def describe_lows(lows: ClimbingLows, units: Units) -> str:
    name = lows.channel
    climb = f"from {units.level(name, lows.before, with_unit=False)} to {units.level(name, lows.value)}"
    return f"Its daily lows have climbed {climb} over {lows.n_days} days"


def describe_jitter(jitter: Jitter, is_open: bool, units: Units) -> str:
    size = units.difference(jitter.channel, jitter.size)
    usual = LEARNING
    if jitter.usual_size is not None:
        usual = f"usually under {units.difference(jitter.channel, jitter.usual_size)}"
    lasted = f" for {duration(jitter.course.length_ms)}" if jitter.course and jitter.course.length_ms else ""
    verb = "is" if is_open else "was"
    return f"{channel(jitter.channel).label} {verb} jittering by about {size} between readings{lasted}; {usual}"


def describe_standstill(standstill: Standstill, is_open: bool, units: Units) -> str:
    name = standstill.channel
    low, high = standstill.usual
    usual = f"{units.level(name, low, with_unit=False)} and {units.level(name, high)}"
    verb = "has stood" if is_open else "stood"
    stood = f"{verb} at about {units.level(name, standstill.value)} for {duration(standstill.still_ms)}"
    return f"{channel(name).label} {stood}; it usually keeps moving between {usual}"


def describe_shape(shape: OddShape, is_open: bool, units: Units) -> str:
    name = shape.channel
    low, high = shape.usual
    usual = f"{units.level(name, low, with_unit=False)} to {units.level(name, high)}"
    lasted = f" for {duration(shape.course.length_ms)}" if shape.course and shape.course.length_ms else ""
    moved = "has been rising and falling" if is_open else "rose and fell"
    return f"{channel(name).label} {moved} at an unusual pace{lasted}, within its usual {usual}"


def _movement(change: LevelChange, incident: Incident, units: Units) -> str:
    name = change.channel
    now = units.level(name, change.value) + _rate_suffix(change)
    if change.before is None:
        return f"was {now} at {units.clock(change.value_at or incident.opened, incident.opened)}"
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
    text = f"usually {' to '.join(bounds)} {units.name(name)}".rstrip() + (_rate_suffix(change) or when)
    if not change.is_in_range:
        return text
    expected = None if change.expected is None else units.level(name, change.expected)
    if expected in (None, units.level(name, change.value)):
        return f"{text}, and not changing like this"
    return f"{text}, but {expected} was expected just then"


def _rate_suffix(change: LevelChange) -> str:
    return " a minute" if change.is_rate and channel(change.channel).is_count else ""
