"""What must hold of a gateway, whatever happens to it. Nothing here uses the gateway's own rules."""

from datetime import UTC, datetime

import msgspec

from harness.whole.world import ERROR_CODE, FREEZERS, PERIOD_S, World
from vedette_gateway.settings.editable import Editable
from vedette_gateway.settings.load import load_settings
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import journal
from vedette_gateway.web.views import settings as settings_views
from vedette_models.errors import VedetteError

TOLD_WITHIN_S = 60
SILENCE_TOLD_WITHIN_S = 100  # silent nodes are gathered for longer
PHONE_SETTLES_S = 120  # the longest pause between tries, and a try that hangs
CLEAR_S = 300
LONGEST_DELAY_S = 300  # of a limit
UNHEARD_S = 25 * 60
FINE_STEP_S, COARSE_STEP_S = 5, 30
N_MOVES = 14


class BrokenRuleError(AssertionError):
    def __init__(self, rule, detail, story):
        super().__init__("\n".join([f"{rule}: {detail}", *story]))
        self.rule = rule


class Judge:
    def __init__(self, world):
        self.world = world
        self.open = {}  # the alarms, by key
        self.first_seen_s, self.audible_since_s = {}, {}
        self.heard_of = {}  # by phone: the keys of the alarms that it has been given
        self.last_word = {}  # by phone, node and channel: whether it was "over"
        self.promised_s = {}  # by key and name
        self.since_s = {}  # since when each lasting condition has held
        self.first_offsets = {}  # the correction that each alarm opened under
        self.corrected = set()  # the alarms during which that has changed
        self.ended = {}  # the alarms of freezers' limits, by key
        self.outlasted = set()  # of those, the ones after which another has ended with no recovery
        self.paused_s = {}  # when each node last was
        self.n_read, self.busy_until_s, self.damage_told_s = 0, 0, 0
        self.n_checked = dict.fromkeys(["alarm", "escalation", "all-clear", "recovery", "settings"], 0)

    @property
    def now_s(self):
        return self.world.clock.monotonic

    def require(self, is_kept, rule, detail):
        if not is_kept:
            raise BrokenRuleError(rule, f"{detail}, at {self.now_s:.0f} s", self.world.story)

    def wait(self, seconds):
        until_s = self.now_s + seconds
        while self.now_s < until_s:
            is_busy = self.now_s < self.busy_until_s or until_s - self.now_s < COARSE_STEP_S
            self.world.step(FINE_STEP_S if is_busy else COARSE_STEP_S)
            self.read_messages()
            if self.world.gateway:
                self.follow_alarms()
                self.check_detection()
                self.check_who_knows()

    def hurry(self, seconds=TOLD_WITHIN_S):
        """Something is on its way, so the gateway gets its turns as often as matters."""
        self.busy_until_s = max(self.busy_until_s, self.now_s + seconds)

    def held_for_s(self, name, holds, value=None):
        """For how long it has held, and with this value."""
        if not holds or self.since_s.get(name, (0, ...))[1] != value:
            self.since_s[name] = (self.now_s, value if holds else ...)
        return self.now_s - self.since_s[name][0]

    def calm_s(self, *what):
        return self.now_s - max(self.world.changed_s[name] for name in what)

    # No false all-clear

    def read_messages(self):
        for message in self.world.phones.received[self.n_read :]:
            self.hurry(10)
            if "settings file needs a look" in message.body:
                self.damage_told_s = self.now_s
            for incident, line in zip(message.incidents, message.lines, strict=True):
                is_over = ": over after" in line
                if is_over:
                    self.require(incident.key not in self.outlasted, "over after a later alarm did not recover", line)
                if incident.closed is None and incident.severity == "alarm" and "no longer holds" not in line:
                    self.heard_of.setdefault(message.to, set()).add(incident.key)
                for name in incident.channels:
                    self.last_word[message.to, incident.node, name] = is_over
                    if is_over and incident.node in FREEZERS:
                        self.check_all_clear(incident.node, name, line)
        self.n_read = len(self.world.phones.received)

    def check_all_clear(self, node, name, line):
        self.n_checked["all-clear"] += 1
        samples = [one for one in self.world.nodes[node].delivered if one.message[name] != ERROR_CODE]
        is_limited = any(limit["channel"] == name for limit in self.limits(node))
        if samples and is_limited and self.calm_s("settings") > PERIOD_S + 10 and not self.was_paused_lately(node):
            is_heard = samples[-1] is self.world.nodes[node].delivered[-1]
            self.require(is_heard and self.now_s - samples[-1].time_s < UNHEARD_S, "over while unheard", line)
            age_s = self.world.nodes[node].delivered_s - samples[-1].time_s
            self.require(age_s <= 2 * PERIOD_S, "over by an old reading", line)
            self.require(not self.passed(node, name, samples[-1].message[name]), "over while beyond", line)

    def check_ending(self, incident):
        """Of a freezer's limit."""
        if incident.ending not in ("recovered", "superseded"):
            self.outlasted.update(key for key, earlier in self.ended.items() if earlier.node == incident.node)
        self.ended[incident.key] = incident
        if incident.ending == "recovered":
            self.n_checked["recovery"] += 1
            since_s = self.first_seen_s[incident.key] - CLEAR_S - 2 * PERIOD_S
            self.require(self.has_been_cold(incident, since_s), "recovered with no proof", incident)
        else:
            began_s = self.first_seen_s[incident.key] - LONGEST_DELAY_S - 2 * PERIOD_S
            has_cause = max(self.world.changed_s["settings"], self.world.forgot_s) >= began_s
            self.require(has_cause or incident.ending == "superseded", "ended for no reason", incident)

    def has_been_cold(self, incident, since_s):
        """Whether two readings that lie five minutes apart show it, with no warm one between them.

        They count without a correction that came during the alarm. Then that has done the waiting, and one will do.
        """
        offset = self.first_offsets[incident.key]
        was_corrected = incident.key in self.corrected or offset != self.offset(incident.node)
        needed_s = 0 if was_corrected else CLEAR_S
        first = None
        for sample in self.world.nodes[incident.node].delivered:
            value = sample.message["temperature"]
            if value + offset > incident.evidence.bound:
                first = None
            elif value != ERROR_CODE:
                first = first or sample
                apart_s = max(sample.time_s - first.time_s, (sample.message["ts"] - first.message["ts"]) / 1000)
                if apart_s >= needed_s and sample.time_s >= since_s:
                    return True
        return False

    # No missed alarm

    def follow_alarms(self):
        stored, _ = self.world.pipeline.to_tell()
        now_open = {one.incident.key: one for one in stored if one.incident.closed is None}
        now_open = {key: one for key, one in now_open.items() if one.incident.severity == "alarm"}
        ended = {one.incident.key: one.incident for one in stored if one.incident.closed is not None}
        for key in self.open.keys() - now_open.keys():
            incident = ended.get(key) or next((one for one in self.world.incidents() if one.key == key), None)
            if incident and incident.closed and incident.kind == "limit" and incident.channels == ("temperature",):
                self.check_ending(incident)
            self.audible_since_s.pop(key, None)
            self.promised_s.pop(key, None)
        for key in now_open.keys() - self.open.keys():
            self.first_seen_s.setdefault(key, self.now_s)
            self.first_offsets.setdefault(key, self.offset(key[0]))
            self.hurry(SILENCE_TOLD_WITHIN_S if key[1] == "silent" else TOLD_WITHIN_S)
        self.corrected.update(key for key in now_open if self.first_offsets[key] != self.offset(key[0]))
        self.open = now_open

    def check_detection(self):
        for name in FREEZERS:
            node = self.world.nodes[name]
            is_watched = not self.was_paused_lately(name)
            is_sending = node.is_powered and node.is_online
            kinds = [
                (one.incident.kind, one.incident.channels[:1])
                for one in self.open.values()
                if one.incident.node == name
            ]
            calm_s = self.calm_s("settings", "start")
            for channel, value in node.values.items():
                passed = self.passed(name, channel, value) if value != ERROR_CODE else []
                beyond_s = min(calm_s, self.held_for_s((name, channel), is_watched and is_sending and passed, value))
                due = [limit for limit in passed if beyond_s >= 60 * limit["minutes"] + 3 * PERIOD_S]
                n_open = kinds.count(("limit", (channel,)))
                self.require(n_open >= len(due), "no alarm", f"{name} {channel} is {value}")
                n_limits = sum(limit["channel"] == channel for limit in self.limits(name))
                self.require(not due or n_open <= n_limits, "two alarms", f"{name} {channel}")
            is_dead = not is_sending or node.values["temperature"] == ERROR_CODE
            has_limit = any(limit["channel"] == "temperature" for limit in self.limits(name))
            how = is_sending or ("since", node.delivered_s)  # a part of a backlog is a sign of life
            dead_s = self.held_for_s((name, "dead"), is_watched and is_dead and has_limit, how)
            if min(calm_s, dead_s) >= UNHEARD_S:
                self.require({"silent", "sensor_fault"} & {kind for kind, _ in kinds}, "no alarm", f"{name} is unheard")

    def check_who_knows(self):
        for key, stored in self.open.items():
            incident = stored.incident
            if incident.kind != "anomaly":
                was_answered = self.world.acknowledged.get(key, -1) >= incident.level
                self.require(was_answered or not stored.acknowledged, "acknowledged by another's word", key)
            is_muted = self.may_be_muted(incident)
            routes = self.routes(incident)
            self.follow_promises(key, routes, is_muted or stored.acknowledged)
            if is_muted:
                self.audible_since_s.pop(key, None)
            elif key not in self.audible_since_s:
                self.audible_since_s[key] = self.now_s
                self.hurry()
            routed_s = self.held_for_s(key, True, (str(routes), stored.acknowledged))
            if routed_s == 0:
                self.hurry()
            within_s = SILENCE_TOLD_WITHIN_S if incident.kind == "silent" else TOLD_WITHIN_S
            calm_s = min(self.calm_s("settings", "start", "clock"), self.calm_s("phones") - PHONE_SETTLES_S)
            if min(calm_s, routed_s) < within_s:
                continue
            owed = set() if stored.acknowledged else self.first_recipients(routes) & self.reachable()
            self.check_last_words(incident)
            if not is_muted and self.now_s - self.audible_since_s[key] >= within_s:
                self.check_told(key, owed)

    def check_last_words(self, incident):
        phones = self.world.phone_names()
        for name in self.reachable() if incident.kind != "anomaly" else ():
            is_misled = any(self.last_word.get((phones[name], incident.node, one)) for one in incident.channels[:1])
            self.require(not is_misled, "over is the last word", (name, incident.key))

    def check_told(self, key, owed):
        self.n_checked["alarm"] += 1
        reachable = self.reachable()
        knowing = {name for name, phone in self.world.phone_names().items() if key in self.heard_of.get(phone, ())}
        self.require(knowing or not reachable, "nobody knows", key)
        self.require(owed <= knowing, "its recipient does not know", (key, owed - knowing))
        for name, due_s in self.promised_s.get(key, {}).items():
            if self.now_s >= due_s + TOLD_WITHIN_S + COARSE_STEP_S:
                self.n_checked["escalation"] += 1
                others_stand_in = name not in reachable and reachable <= knowing
                self.require(name in knowing or others_stand_in, "not escalated", (key, name))

    def reachable(self):
        failing = self.world.phones.refusing | self.world.phones.hanging
        return {name for name, phone in self.world.phone_names().items() if phone not in failing}

    def first_recipients(self, routes):
        notify = self.world.settings["notify"]
        first = {name for route in routes for name in route["to"]} | set(notify["urls"])
        return first if first and notify["routes"] else set(self.world.phone_names())

    def follow_promises(self, key, routes, is_answered):
        """A route that has had an alarm owes it to its `then`, whatever becomes of the route."""
        if is_answered or self.now_s - self.world.forgot_s < COARSE_STEP_S:
            self.promised_s.pop(key, None)
            return
        for route in routes:
            for name in route.get("then", ()):
                due_s = self.now_s + 60 * route["after_minutes"]
                promised = self.promised_s.setdefault(key, {})
                promised[name] = min(promised.get(name, due_s), due_s)
        if any(0 <= self.now_s - due_s < COARSE_STEP_S for due_s in self.promised_s.get(key, {}).values()):
            self.hurry()

    # One set of settings

    def check_settings(self):
        """Once the store is free."""
        world = self.world
        self.n_checked["settings"] += 1
        meant = msgspec.convert(world.settings, Settings)
        [logged] = journal.settings_changes(world.context.database, limit=1)
        self.require(world.pipeline.settings == meant, "other settings are in force", world.pipeline.settings)
        self.require(logged.editable == Editable.of(meant), "the journal disagrees", logged)
        shown = [listed.entry for listed in settings_views.editable(world.page).limits]
        self.require([{"minutes": 0} | one for one in shown] == world.settings["limits"], "the page disagrees", shown)
        for node in world.nodes:
            checks = world.pipeline._watch.detector.checks_of(node).limits.channels.values()
            guarded = sorted(check.bound.threshold for limits in checks for check in limits.checks)
            meant_bounds = sorted(limit["above"] for limit in self.limits(node))
            self.require(guarded == meant_bounds, "the detector disagrees", (node, guarded))
        self.require(bool(world.damage) == ("settings" in world.problems()), "the page hides damage", world.problems())
        if not world.damage:
            self.require(load_settings(world.state.settings_file) == meant, "the file disagrees", "")
        elif world.is_damage_to_be_told and not (world.phones.refusing or world.phones.hanging):
            self.require(self.damage_told_s >= world.changed_s["start"], "damage is not told", world.damage)

    # The settings, read independently

    def limits(self, node):
        return [limit for limit in self.world.settings["limits"] if limit["node"] == node]

    def passed(self, node, name, raw):
        value = raw + self.offset(node) * (name == "temperature")
        return [limit for limit in self.limits(node) if limit["channel"] == name and value > limit["above"]]

    def routes(self, incident):
        group = self.world.settings["nodes"].get(incident.node, {}).get("group")
        now = f"{datetime.fromtimestamp(self.world.clock.wall // 1000, UTC):%H:%M}"

        def is_on_duty(hours):
            begins, ends = hours.split("-")
            return begins <= now and (now < ends or ends == "00:00")

        return [
            route
            for route in self.world.settings["notify"]["routes"]
            if group in route.get("groups", [group]) and is_on_duty(route.get("hours", "00:00-00:00"))
        ]

    def may_be_muted(self, incident):
        """A gateway that was down while its clock was set back can only go by that clock."""
        mute = self.world.mutes.get(incident.topic)
        if (
            mute
            and self.world.forgot_s >= mute.since_s
            and mute.until_ms + 1000 * COARSE_STEP_S > self.world.clock.wall
        ):
            return True
        return bool(mute) and mute.until_s + COARSE_STEP_S > self.now_s

    def offset(self, node):
        return sum(one["offset"] for one in self.world.settings["corrections"] if one["node"] == node)

    def was_paused_lately(self, node):
        if self.world.gateway and self.world.page.pauses.at(node, self.world.clock.wall):
            self.paused_s[node] = self.now_s
        return self.now_s - self.paused_s.get(node, -UNHEARD_S) < 2 * PERIOD_S


def run_sequence(folder, monkeypatch, seed):
    """Raises `BrokenRuleError`, with the story. Returns how often each rule had something to judge."""
    world = World(folder, monkeypatch, seed)
    judge = Judge(world)
    try:
        judge.wait(PERIOD_S)
        if world.rng.random() < 0.5:  # most faults show only while something is wrong
            world.story.append("It begins with a power cut")
            world.power_cut()
        for _ in range(N_MOVES):
            for seconds in world.move():
                judge.hurry(15)
                judge.wait(seconds)
            judge.hurry()
            seconds = world.rng.choice([0, 10, 90, 240, 480, 480, 900])
            judge.wait(seconds)
            if seconds >= 240 and not world.is_locked:
                judge.check_settings()
        list(world.store_is_free())
        judge.hurry()
        judge.wait(600)
        judge.check_settings()
    except VedetteError as error:
        raise BrokenRuleError("the gateway does not run", error, world.story) from error
    finally:
        world.stop()
    return judge.n_checked
