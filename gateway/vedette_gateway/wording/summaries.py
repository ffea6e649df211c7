"""An incident's summary: how things stand, from its evidence."""

from typing import assert_never

from vedette_gateway.records import evidence as facts
from vedette_gateway.records.incident import Ending, Incident, Kind
from vedette_gateway.wording import anomalies, gateway, limits, network, sensors
from vedette_gateway.wording.units import METRIC, Units

KIND_NAMES: dict[Kind, str] = {
    "anomaly": "anomaly",
    "limit": "limit passed",
    "sensor_fault": "sensor fault",
    "silent": "silent",
    "wifi_attack": "Wi-Fi attack",
    "intrusion": "intrusion",
    "device": "device",
}
# What a closed incident is called, and why it closed if the trouble is not known to have ended.
ENDINGS: dict[Ending, tuple[str, str]] = {
    "recovered": ("over", ""),
    "accepted": ("accepted", "It has stood at this level for days, and is now taken as usual; it has not come back"),
    "marked_normal": ("marked as normal", ""),
    "unmarked": ("closed", "A mark closed it, and has been taken back"),
    "limit_changed": (
        "no longer watched",
        "Its limit was changed or removed; the value has not been seen to come back",
    ),
    "corrected": (
        "ended by a correction",
        "Its correction was changed; the value itself has not been seen to come back",
    ),
    "noted": ("noted", ""),
    "removed": ("no longer watched", "The node or its sensor was removed"),
    "unwatched": ("no longer watched", "The gateway restarted or changed its model, and cannot tell whether it ended"),
    "took_effect": ("now in force", "That has now begun"),
    "withdrawn": ("withdrawn", "The setting has been changed again, so this no longer holds"),
    "superseded": ("continued", "Another incident of this node tells the rest"),
}


def summary(incident: Incident, units: Units = METRIC) -> str:
    story = _story(incident, units)
    _, reason = ENDINGS[incident.ending]
    return f"{story}. {reason}" if reason and incident.closed is not None else story


def standing(incident: Incident) -> str:
    name, _ = ENDINGS[incident.ending]
    return "open" if incident.closed is None else name


def _story(incident: Incident, units: Units) -> str:
    match evidence := incident.evidence:
        case facts.LevelChange():
            return anomalies.describe_change(evidence, incident, units)
        case facts.ClimbingLows():
            return anomalies.describe_lows(evidence, units)
        case facts.Jitter():
            return anomalies.describe_jitter(evidence, incident.closed is None, units)
        case facts.Standstill():
            return anomalies.describe_standstill(evidence, incident.closed is None, units)
        case facts.OddShape():
            return anomalies.describe_shape(evidence, incident.closed is None, units)
        case facts.LimitPassed():
            return limits.describe_limit(evidence, incident, units)
        case facts.IdleLimits():
            return limits.describe_idle(evidence)
        case facts.NoValues():
            return sensors.describe_no_values(evidence)
        case facts.ImpossibleValue():
            return sensors.describe_impossible(evidence, units)
        case facts.StuckValues():
            return sensors.describe_stuck(evidence, units)
        case facts.NoReadings():
            return sensors.describe_silence(evidence)
        case facts.PublisherFault():
            return sensors.PUBLISHER_FAULTS[evidence.fault]
        case facts.LowBattery():
            return sensors.LOW_BATTERY
        case facts.SharedTopic():
            return sensors.describe_shared_topic(evidence)
        case facts.LostContact():
            return sensors.describe_lost_contact(evidence)
        case facts.LowMemory():
            return sensors.describe_low_memory(evidence)
        case facts.KeepsRestarting():
            return sensors.describe_restarts(evidence)
        case facts.DeauthBurst():
            return network.describe_deauth(evidence)
        case facts.Attack():
            return network.describe_attack(evidence)
        case facts.AddressSpoofing() | facts.SecondServer() | facts.DhcpStarvation() | facts.PasswordGuessing():
            return network.describe_finding(evidence)
        case facts.LoginSweep() | facts.NewDevice() | facts.ChangedHabits():
            return network.describe_finding(evidence)
        case facts.LowDisk():
            return gateway.describe_low_disk(evidence)
        case facts.StoreFilling():
            return gateway.describe_filling(evidence)
        case facts.KeptShorter():
            return gateway.describe_shortening(evidence)
        case facts.Verbatim():
            return evidence.text
        case _:
            assert_never(evidence)
