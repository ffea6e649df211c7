"""The gateway's safeguards, and how to take each one out. A model that then finds nothing would prove nothing."""

import inspect
import textwrap

from vedette_gateway.daemon.settings_keeper import SettingsKeeper
from vedette_gateway.detection.correction_steps import CorrectionSteps
from vedette_gateway.detection.limits.checks import NodeLimits
from vedette_gateway.detection.limits.excursion import Excursion
from vedette_gateway.outputs.notifications import cases, news
from vedette_gateway.outputs.notifications.ledger import Told
from vedette_gateway.outputs.notifications.line import Line
from vedette_gateway.outputs.notifications.notifier import Notifier
from vedette_gateway.outputs.notifications.routing import Routing
from vedette_gateway.pipeline import site_events
from vedette_gateway.pipeline.watch import Watch

_LAST_VALUE_CLOSES = [
    (Excursion.hold, "elif bound.is_contact:", "else:"),
    (NodeLimits.run_clock, "not limits.timeline.repeats_itself()", "True"),
]

# For each, the functions to change, with a piece of their text and what takes its place.
SAFEGUARDS = {
    "no all-clear while it thaws again": [
        (cases._doubt, "if ended.kind not in", "if True or ended.kind not in"),
        (news._of_ended_alarm, "incident.topic in open_topics", "False"),
    ],
    "a mute leaves no all-clear standing": [(Told.thinks_over, "return not", "return False and")],
    "a dead probe ends nothing": _LAST_VALUE_CLOSES,
    "a dead node ends nothing": [
        *_LAST_VALUE_CLOSES,
        (Watch._is_heard, " or node not in self._heard or node in self.silence.incidents", ""),
        (Watch.run_clock, "self._is_heard(node)", "self._is_heard(node) and node not in self._heard"),
    ],
    "limits follow a clock that goes back": [(Watch._detect, "if checks and has_clock", "if False and has_clock")],
    "escalation follows a clock that goes back": [(Notifier._follow_clock, "step_ms >= MIN_CLOCK_STEP_MS", "False")],
    "a correction is no recovery": [(CorrectionSteps.with_true_ending, "size * incident.excess >= 0", "True")],
    "an empty or cut file is refused": [(SettingsKeeper._undamaged_text, "if self._text and", "if False and")],
    "a mistyped file stops nothing": [(SettingsKeeper.start_components, "if not self._text or", "if True or")],
    "a change needs no store": [
        (SettingsKeeper._change, "    context.pipeline.apply(", "    is_to_be_written and context.pipeline.checkpoint()\n    context.pipeline.apply(")
    ],
    "a limit is acknowledged by itself": [
        (site_events.acknowledged_with, "    incident = stored.incident", "    return open_others(database, stored)")
    ],
    "a new address is told what is open": [
        (Routing._concerned, "    wait = ledger", "    first = set() if incident.key in ledger.waits else first\n    wait = ledger"),
        (Routing._concerned, "if first <= self", "if first and first <= self"),
    ],
    "others get what cannot be delivered": [(Line.is_unreachable, "return self", "return False and self")],
    "an edit of a route puts off no escalation": [
        (Routing._second_recipients, "    for route in self._routes(", "    wait.promised.clear()\n    for route in self._routes(")
    ],
}


def take_out(name, monkeypatch):
    sources = {}
    for function, old, new in SAFEGUARDS[name]:
        source = sources.get(function) or textwrap.dedent(inspect.getsource(function))
        assert old in source, f"{function.__qualname__} has changed, and so must the way to take out {name!r}"
        sources[function] = source.replace(old, new, 1)
    for function, source in sources.items():
        made = {}
        exec(source, function.__globals__, made)
        monkeypatch.setattr(function, "__code__", made[function.__name__].__code__)
