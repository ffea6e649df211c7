"""Judges a node's trial. A node that reports, but has lost or bent its temperature, would hide a thaw."""

from collections.abc import Mapping

from vedette_gateway.updates.nodes.exchange import Failure
from vedette_models.channels import channel

MAX_JUMP_C = 5  # from the last reading before the restart; a real jump only costs asking again
FAILURE_WORDS = {
    "crash": "it crashed",
    "watchdog": "it hung until the watchdog reset it",
    "reset": "it lost power or restarted during its trial",
    "timeout": "the gateway confirmed no reading in time",
    "wifi": "it could not join",
    "damage": "the application did not read back from its flash as it was sent",
    "refusal": "",
}


def objection(before: Mapping[str, float], values: Mapping[str, float]) -> str | None:
    """Why a reading of the trial is not as good as those before it."""
    if lost := sorted(before.keys() - values.keys()):
        return f"its readings had no {', '.join(lost)}"
    for name, value in before.items():
        about = channel(name)
        if about.unit == "°C" and abs(values[name] - value) > MAX_JUMP_C:
            return f"its {name} jumped from {about.show(value)} to {about.show(values[name])}"
    return None


def explain(failure: Failure) -> str:
    detail = "".join(letter for letter in failure.detail.removeprefix("Wi-Fi: ") if letter.isprintable())
    words = FAILURE_WORDS.get(failure.cause, "it gave up")
    if failure.cause == "timeout" and detail == "ok":
        return "it sent readings, but did not answer the gateway's orders"
    return f"{words} ({detail})" if words and detail else words or detail
