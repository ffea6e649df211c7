"""An incident in the form that replay, the API and the MQTT topic give. docs/messages.md describes it."""

from typing import Any

from vedette_gateway.records.incident import Incident
from vedette_gateway.times import iso
from vedette_gateway.wording.summaries import summary
from vedette_gateway.wording.units import METRIC, Units


def public(incident: Incident, units: Units = METRIC) -> dict[str, Any]:
    forecast = incident.first_forecast
    return {
        "id": incident.id,
        "node": incident.node,
        "kind": incident.kind,
        "opened": iso(incident.opened),
        "closed": None if incident.closed is None else iso(incident.closed),
        "ending": None if incident.closed is None else incident.ending,
        "severity": incident.severity,
        "escalated": None if incident.alarm_since is None else iso(incident.alarm_since),
        "peak": incident.peak,
        "forecast": forecast and {"made": iso(forecast.made), "limit_at": iso(forecast.limit_at)},
        "channels": list(incident.channels),
        "summary": summary(incident, units),
    }
