"""A limit's incident: the value now, the worst, the length, and what is not known."""

from vedette_gateway.records.evidence import IdleLimits, LimitPassed
from vedette_gateway.records.incident import Incident
from vedette_gateway.settings.schema import Limit
from vedette_gateway.times import MINUTE_MS, duration
from vedette_gateway.wording.units import Units
from vedette_models.channels import channel

# A wait between two readings is worth a word if it is long, or is most of the excursion.
LONG_HOLD_MS = 75 * MINUTE_MS
MIN_HOLD_MS = 2 * MINUTE_MS


def describe_limit(passed: LimitPassed, incident: Incident, units: Units) -> str:
    name = passed.channel
    label = channel(name).label
    value = units.level(name, passed.value)
    peak = units.level(name, passed.value if incident.peak is None else incident.peak)
    at_worst = "" if peak == value else f"; at worst {peak}"
    beyond = f"{passed.side} the limit of {units.bound(name, passed.bound)}"
    if passed.beyond_ms:
        beyond += f" for {'at least ' if passed.silence_ms else ''}{duration(passed.beyond_ms)}"
    is_beyond = passed.value > passed.bound if passed.side == "above" else passed.value < passed.bound
    if channel(name).states and incident.peak in (0, 1):  # a contact
        length = f" for {duration(passed.beyond_ms)}" if passed.beyond_ms else ""
        text = f"{label} {'has been' if is_beyond and incident.closed is None else 'was'} {peak}{length}"
    elif passed.correction:
        size = f"{'+' if passed.correction > 0 else '-'}{units.difference(name, abs(passed.correction))}"
        text = f"{label} was {beyond} and reached {peak}; with a correction of {size} it reads {value}"
    elif not is_beyond and incident.closed is None:
        text = f"{label} was {beyond} and reached {peak}; it last read {value}, and has yet to be seen to stay there"
    elif not is_beyond:
        text = f"{label} was {beyond} and reached {peak}; it came back to {value}"
    elif incident.closed is not None and incident.ending == "recovered":
        text = f"{label} was {beyond} and reached {peak}"
    elif passed.value_at and is_unheard(passed):  # its length would count on with nothing to show for it
        limit = f"{passed.side} the limit of {units.bound(name, passed.bound)}"
        since = "no reading since" if incident.closed is None else "that was its last reading"
        return f"{label} was {value} at {units.clock(passed.value_at, incident.opened)}, {limit}{at_worst}; {since}"
    else:
        text = f"{label} {'is' if incident.closed is None else 'was'} {value}, {beyond}{at_worst}"
    return ". ".join([text, *_unknowns(passed)])


def is_unheard(passed: LimitPassed) -> bool:
    return passed.unheard_ms >= MIN_HOLD_MS and not channel(passed.channel).states


def describe_idle(idle: IdleLimits) -> str:
    names = " and ".join(idle.channels)
    return f"A limit is set on {names}, which no node has given, so it guards nothing; check its name"


def _unknowns(passed: LimitPassed) -> list[str]:
    sentences = []
    if passed.silence_ms:
        sentences.append(f"There was no data for {duration(passed.silence_ms)} before, so the true length is unknown")
    hold_ms = 0 if channel(passed.channel).states else passed.longest_hold_ms  # a state is meant to hold
    if hold_ms >= LONG_HOLD_MS or hold_ms >= max(MIN_HOLD_MS, 0.6 * passed.beyond_ms):
        sentences.append(f"There was no data for {duration(hold_ms)} of that time; the last value was taken to hold")
    return sentences


def describe_unmatched(limit: Limit) -> str:
    return f"no {limit.channel} has come from {limit.node or 'any node'}, so that limit is idle; check its names"
