"""Sensors that fail, and nodes that are not heard."""

from vedette_gateway.records.evidence import (
    ImpossibleValue,
    KeepsRestarting,
    LostContact,
    LowMemory,
    NoReadings,
    NoValues,
    SharedTopic,
    StuckValues,
)
from vedette_gateway.times import duration
from vedette_gateway.wording.units import Units
from vedette_models.channels import channel

MAX_NAMED_CHANNELS = 3
LOW_BATTERY = "Its battery is low; change it before the sensor falls silent"
PUBLISHER_FAULTS = {
    "frozen_clock": "Its clock stands still: new readings come with the same `ts`. They get their time of arrival",
    "clock_set_back": "Its clock was set back, so its readings get their time of arrival",
    "reused_numbers": "It sends new readings with a `boot` and `seq` that it has used before. They are kept; "
    "draw a new `boot` at each start",
}
RESTART_CAUSES = {
    "power": "it lost power; check its plug and cable",
    "brownout": "its supply was too weak; try a shorter cable or a stronger charger",
    "watchdog": "it hung; check its sensors' wires",
    "panic": "MicroPython itself crashed; check its supply, or flash it again",
    "restart": "its application crashed; its console says where",
    "memory": "it ran out of memory",
}


def describe_shared_topic(shared: SharedTopic) -> str:
    return (
        f"Several sensors fit its source. It follows the first ({shared.followed}) and leaves out another "
        f"({shared.other}); say which is meant with `match` or `topic`"
    )


def describe_lost_contact(lost: LostContact) -> str:
    labels = " and ".join(channel(name).label for name in lost.channels[:MAX_NAMED_CHANNELS])
    return f"{labels} is not being watched, and shows its last state. {lost.reason}"


def describe_low_memory(low: LowMemory) -> str:
    if low.lowest_kb is None:
        return "It ran out of memory and restarted; its readings were kept. If that goes on, give it fewer sensors"
    return f"Its memory for Wi-Fi has been down to {low.lowest_kb} KB; if that runs out, it restarts"


def describe_restarts(restarts: KeepsRestarting) -> str:
    text = f"It has restarted {restarts.n_restarts} times, with no steady day in between"
    cause = RESTART_CAUSES.get(restarts.cause)
    return f"{text}. The last time, {cause}" if cause else text


def describe_no_values(missing: NoValues) -> str:
    labels = " and ".join(channel(name).label for name in missing.channels[:MAX_NAMED_CHANNELS])
    labels = labels.replace("and Humidity", "and humidity")
    waited = duration(missing.length_ms)
    if missing.period_ms is None:
        return f"{labels} has never given a value in the {waited} that the node has reported, and a limit depends on it"
    return (
        f"{labels} gave no value for {waited} while the node went on; usually one every {duration(missing.period_ms)}"
    )


def describe_impossible(impossible: ImpossibleValue, units: Units) -> str:
    value = units.level(impossible.channel, impossible.value)
    return (
        f"{channel(impossible.channel).label} reads {value}, which is impossible; "
        f"no good value for {duration(impossible.length_ms)}"
    )


def describe_stuck(stuck: StuckValues, units: Units) -> str:
    names = " and ".join(name for name, _ in stuck.values).capitalize()
    values = " and ".join(units.level(name, value) for name, value in stuck.values)
    return (
        f"{names} stuck at {values} for {duration(stuck.length_ms)}; "
        f"usually unchanged for at most {duration(stuck.usual_length_ms)}"
    )


def describe_silence(silence: NoReadings) -> str:
    quiet = duration(silence.length_ms)
    if not silence.was_ever_heard:
        sentences = [f"No reading has ever come from it; awaited for {quiet}"]
    elif silence.period_ms:
        sentences = [f"No reading for {quiet}; usually one every {duration(silence.period_ms)}"]
    else:
        sentences = [f"No reading for {quiet}"]
    if silence.offline_because:
        sentences.append(silence.offline_because)
    if silence.dropped_because:
        sentences.append(f"What it sends instead is dropped: {silence.dropped_because}")
    if silence.heard_instead:
        sentences.append(f"Like topics were heard: {', '.join(silence.heard_instead)}")
    if silence.broker_problem:
        sentences.append(f"The gateway cannot reach its broker: {silence.broker_problem}")
    return ". ".join(sentences)
