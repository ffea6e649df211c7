"""The gateway's safeguards, and how to take each one out. A model that then finds nothing would prove nothing."""

import inspect
import textwrap
from collections.abc import Callable
from typing import NamedTuple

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
from vedette_gateway.pipeline.node_clocks import Lag
from vedette_gateway.pipeline.watch import Watch
from vedette_gateway.settings import source as settings_source
from vedette_gateway.settings.source import SettingsSource


class Edit(NamedTuple):
    function: Callable
    old: str  # a piece of its text
    new: str


class Safeguard(NamedTuple):
    seed: int  # of a sequence that breaks a rule without it
    edits: list[Edit]


_LAST_VALUE_CLOSES = [
    Edit(Excursion.hold, "elif bound.is_contact:", "else:"),
    Edit(NodeLimits.run_clock, "not limits.timeline.repeats_itself()", "True"),
]
_ONLY_AFTER_A_RESTART = [
    Edit(Watch._is_heard, " or node not in self._heard or node in self.silence.incidents", ""),
    Edit(Watch.run_clock, "self._is_heard(node)", "self._is_heard(node) and node not in self._heard"),
]
_UNHEARD_UNLESS_IT_HAS_RETURNED = """{
    name for name, history in checks.missing.channels.items()
    if history.n_missed and (history.failed_at or history.impossible or not checks.missing.n_returns)
}"""
_STORE_FIRST = "is_to_be_written and context.pipeline.checkpoint(); context.pipeline.apply("
_ONLY_AS_IT_OPENS = "first = set() if incident.key in ledger.waits else first; wait = ledger"

SAFEGUARDS = {
    "no all-clear while it thaws again": Safeguard(
        1,
        [
            Edit(cases._doubt, "if not node.is_heard", "return None\n    if not node.is_heard"),
            Edit(news._of_ended_alarm, "incident.topic in open_topics", "False"),
        ],
    ),
    "a mute leaves no all-clear standing": Safeguard(7, [Edit(Told.thinks_over, "return not", "return False and")]),
    "nor does a route": Safeguard(7, [Edit(news.news_for, "if _is_thought_over(case, told)]", "if False]")]),
    "an old reading is no all-clear": Safeguard(15, [Edit(Lag.is_behind, "return", "return False and")]),
    "the latest alarm has the last word": Safeguard(
        28, [Edit(cases._has_ended_unproven, "return", "return False and")]
    ),
    "a glitch excuses no missing probe": Safeguard(
        10,
        [
            Edit(Watch.view, " | checks.limits.not_back()", ""),
            Edit(Watch.view, "checks.missing.unheard_channels()", _UNHEARD_UNLESS_IT_HAS_RETURNED),
        ],
    ),
    "a dead probe ends nothing": Safeguard(25, _LAST_VALUE_CLOSES),
    "a restart ends no dead node's alarm": Safeguard(14, _LAST_VALUE_CLOSES + _ONLY_AFTER_A_RESTART),
    "limits follow a clock that goes back": Safeguard(2, [Edit(Watch._detect, "if checks and", "if False and")]),
    "so does escalation": Safeguard(20, [Edit(Notifier._follow_clock, "step_ms >= MIN_CLOCK_STEP_MS", "False")]),
    "a correction is no recovery": Safeguard(
        23, [Edit(CorrectionSteps.with_true_ending, "size * incident.excess >= 0", "True")]
    ),
    "an empty or cut file is refused": Safeguard(
        5, [Edit(SettingsSource.read_undamaged, "if good_text and", "if False and")]
    ),
    "so is one that was edited first": Safeguard(
        22,
        [
            Edit(settings_source._sign_of_damage, "has_lost_lines(text, good_text)", "good_text.startswith(text)"),
            Edit(settings_source._sign_of_damage, "ends_within_value(text, good_text)", "False"),
        ],
    ),
    "an edit needs no final newline": Safeguard(
        23, [Edit(settings_source._sign_of_damage, "(is_start or loses", "(is_start or text[-1] != chr(10) or loses")]
    ),
    "a mistyped file stops nothing": Safeguard(
        2, [Edit(SettingsKeeper.start_components, "if not self._text or", "if True or")]
    ),
    "a change needs no store": Safeguard(0, [Edit(SettingsKeeper._change, "context.pipeline.apply(", _STORE_FIRST)]),
    "a limit is acknowledged by itself": Safeguard(
        4, [Edit(site_events.acknowledged_with, "incident = stored.incident", "return open_others(database, stored)")]
    ),
    "a new recipient is told what is open": Safeguard(
        2,
        [
            Edit(Routing._concerned, "wait = ledger", _ONLY_AS_IT_OPENS),
            Edit(Routing._concerned, "if first <= self", "if first and first <= self"),
        ],
    ),
    "others get what cannot be delivered": Safeguard(8, [Edit(Line.is_unreachable, "return", "return False and")]),
    "an edit of a route puts off no escalation": Safeguard(
        184, [Edit(Routing._second_recipients, "    for route in", "    wait.promised.clear()\n    for route in")]
    ),
}


def take_out(name, monkeypatch):
    sources = {}
    for function, old, new in SAFEGUARDS[name].edits:
        source = sources.get(function) or textwrap.dedent(inspect.getsource(function))
        assert old in source, f"{function.__qualname__} has changed, and so must the way to take out {name!r}"
        sources[function] = source.replace(old, new, 1)
    for function, source in sources.items():
        made = {}
        exec(source, function.__globals__, made)
        monkeypatch.setattr(function, "__code__", made[function.__name__].__code__)
