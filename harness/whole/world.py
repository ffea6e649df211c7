"""A small site, and all that can happen to it. It keeps its own account of the truth, and asks the gateway nothing."""

import json
import random
import sqlite3
from contextlib import suppress
from copy import deepcopy
from typing import NamedTuple

import tomlkit

from harness.site import Site, address
from vedette_gateway.commands import types as commands
from vedette_gateway.settings.editable import NodeChange

PERIOD_S = 60
COLD, THAWED, ERROR_CODE = -20.0, -3.0, -127.0
FREEZERS = ("fish", "vaccine")
GROUPS = ("Kitchen", "Pharmacy")
PEOPLE = ("cook", "nurse", "boss")
HOURS = ("00:00-00:20", "00:00-12:00", "12:00-00:00", "00:20-00:00")  # the clock starts at midnight


class Sample(NamedTuple):
    time_s: float
    message: dict


class Mute(NamedTuple):
    since_s: float
    until_s: float
    until_ms: int  # by the clock as it then was


class Node:
    """It keeps each reading until that is confirmed, and its clock follows the gateway's."""

    def __init__(self, name, **values):
        self.name, self.values = name, values
        self.is_powered = self.is_online = True
        self.omits_errors = False  # as Vedette's own nodes do
        self.delivered_s = 0  # when a new sample last was
        self.queue, self.delivered, self.n_measured, self.due_s = [], [], 0, 0

    def live(self, site):
        clock = site.clock
        if not self.is_powered or clock.monotonic < self.due_s:
            return
        self.due_s = clock.monotonic + PERIOD_S
        self.n_measured += 1
        numbers = {"boot": 1, "seq": self.n_measured, "ts": clock.wall}
        self.queue.append(Sample(clock.monotonic, numbers | self.reading(self.n_measured)))
        if self.is_online:
            self.send(site, self.queue)

    def send(self, site, samples):
        if not (site.gateway and samples):
            return
        site.publish(self.name, [self._as_sent(sample.message) for sample in samples], self.confirm)
        last_s = self.delivered[-1].time_s if self.delivered else 0
        if new := [sample for sample in samples if sample.time_s > last_s]:
            self.delivered += new
            self.delivered_s = site.clock.monotonic

    def _as_sent(self, message):
        return {name: value for name, value in message.items() if not (self.omits_errors and value == ERROR_CODE)}

    def reading(self, number):
        return {"humidity": 40 + number % 3 / 10} | self.values

    def confirm(self, _, payload):
        seqs = set(json.loads(payload)["seqs"])
        self.queue = [sample for sample in self.queue if sample.message["seq"] not in seqs]


class World(Site):
    def __init__(self, folder, monkeypatch, seed):
        super().__init__(folder, monkeypatch)
        self.rng, self.story = random.Random(seed), []
        nodes = [Node("fish", temperature=COLD, door=0), Node("vaccine", temperature=COLD)]
        self.nodes = {node.name: node for node in [*nodes, Node("office", temperature=21.0)]}
        self.changed_s = dict.fromkeys(["settings", "phones", "start", "clock"], self.clock.monotonic)
        self.mutes = {}  # by topic
        self.acknowledged = {}  # by key: the incident's level then
        self.forgot_s = 0  # when the gateway last lost what it had in memory alone
        self._turned_s = 0  # with a store to write to
        self.damage = None
        self.is_locked = self.is_damage_to_be_told = False
        self.settings = self._first_settings()  # those that should be in force
        self._stored_settings = deepcopy(self.settings)
        self._save()
        self.start()
        self._give_history()

    # The passing of time

    def measure(self):
        for node in self.nodes.values():
            node.live(self)

    def step(self, seconds):
        self.run(seconds, seconds)
        if self.gateway and not self.context.loop.store_problem:
            self._turned_s = self.clock.monotonic
        self._note_stored()

    def _note_stored(self):
        if self.gateway and not self.is_locked and not self.context.loop.store_problem:
            self._stored_settings = deepcopy(self.settings)

    def move(self):
        """Makes one thing happen. It may ask for a wait in between, by yielding the seconds."""
        [move] = self.rng.choices(list(MOVES), MOVES.values())
        self.story.append(f"{self.clock.monotonic:.0f} s: {move.__name__}")
        return move(self) or ()

    def note(self, detail, changed=None):
        self.story[-1] += f", {detail}"
        if changed:
            self.changed_s[changed] = self.clock.monotonic

    def pick(self, choices):
        choice = self.rng.choice(list(choices))
        self.note(getattr(choice, "name", choice))
        return choice

    def freezer(self):
        return self.nodes[self.pick(FREEZERS)]

    # Freezers, probes and nodes

    def thaw(self):
        self.freezer().values["temperature"] = self.pick([THAWED, THAWED, 12.0])

    def power_cut(self):
        for name in FREEZERS:
            self.nodes[name].values["temperature"] = THAWED

    def recover(self):
        node = self.freezer()
        node.values["temperature"] = COLD
        node.is_powered = node.is_online = True

    def all_recover(self):
        for name in FREEZERS:
            self.nodes[name].values["temperature"] = COLD
        self.node_is_back()

    def recover_for_a_while(self):
        node = self.freezer()
        node.values["temperature"] = COLD
        yield self.pick([120, 420])
        node.values["temperature"] = THAWED

    def probe_dies(self):
        node = self.freezer()
        if self.pick([True, False]):
            node.values["temperature"] = -40.0
            yield PERIOD_S
        node.values["temperature"] = ERROR_CODE

    def node_dies(self):
        node = self.freezer()
        if self.pick([True, False]):
            node.values["temperature"] = COLD
            yield PERIOD_S
        node.is_powered = False

    def node_is_back(self):
        for node in self.nodes.values():
            node.is_powered = node.is_online = True

    def network_fails(self):
        node = self.freezer()
        node.is_online = False
        yield self.pick([180, 900])
        node.is_online = True

    def backlog_stalls(self):
        """Its first part shows a recovery, and the rest a new thaw."""
        node = self.freezer()
        node.is_online = False
        node.values["temperature"] = COLD
        yield 480
        first_part = list(node.queue)
        node.values["temperature"] = THAWED
        yield self.pick([180, 420])
        node.send(self, first_part)
        yield 90
        node.is_online = True

    def node_returns_without_its_probe(self):
        """Which has been left out once before."""
        node = self.freezer()
        node.omits_errors = True
        for value in (COLD, ERROR_CODE, COLD):
            node.values["temperature"] = value
            yield PERIOD_S * (1 if value == ERROR_CODE else 3)
        node.is_powered = False
        yield 480
        node.values["temperature"] = ERROR_CODE
        node.is_powered = True

    def door_swings(self):
        self.nodes["fish"].values["door"] ^= 1

    def office_changes(self):
        self.nodes["office"].values["temperature"] = self.pick([21.0, 45.0])

    def clock_steps(self):
        self.clock.wall += self.pick([-6 * 3600, -3600, -240, 3600]) * 1000 + 137
        self.changed_s["clock"] = self.clock.monotonic

    # What people do on the page

    def mute(self):
        if incident := self._an_alarm():
            self._mute(incident, self.pick([0, 0.15, 0.3, 24]))

    def mute_through_a_second_thaw(self):
        """Its parts seldom come in this order by themselves."""
        node = self.freezer()
        node.values["temperature"] = THAWED
        yield 480
        for incident in self.incidents("limit"):
            if incident.node == node.name and incident.closed is None:
                self._mute(incident, 0.3)
        node.values["temperature"] = COLD
        yield 420
        node.values["temperature"] = THAWED
        if self.pick(["it goes on", "it is corrected"]) == "it is corrected":
            yield 420
            self._correct(node)

    def acknowledge(self):
        if incident := self._an_alarm():
            is_on = self.pick([True, True, False])
            if self._do(commands.Acknowledge(incident.id, is_on)):
                self.acknowledged[incident.key] = incident.level if is_on else -1

    def mark(self):
        for incident in self.incidents("anomaly")[-1:]:
            self._do(commands.MarkNormal(incident.id, self.pick([True, False])))

    def pause(self):
        self._do(commands.StartPause("Delivery", self.pick([5, 20]), [self.freezer().name]))

    def edit_limit(self):
        old = self.pick([None, *self.settings["limits"]])
        new = self._limit() if old is None or self.rng.random() < 0.8 else None
        self._edit("limits", self.settings["limits"], old, new)

    def edit_route(self):
        routes = self.settings["notify"]["routes"]
        old = self.pick([None, *routes, *routes])
        self._edit("routes", routes, old, self.pick([self._route(), old and old | {"hours": self.rng.choice(HOURS)}]))

    def correct(self):
        self._correct(self.freezer())

    def _correct(self, node):
        corrections = self.settings["corrections"]
        new = {"node": node.name, "channel": "temperature", "offset": -18.0, "since": "2020-01-01T00:00:00"}
        self._edit("corrections", corrections, *((new, None) if new in corrections else (None, new)))

    def regroup(self):
        node, group = self.freezer().name, self.pick(GROUPS)
        if self._do(commands.DescribeNodes({node: NodeChange(group=group)})):
            self.settings["nodes"][node]["group"] = group
            self.note("taken", "settings")
            self._note_stored()

    # The file

    def change_address(self):
        notify = self.settings["notify"]
        name = self.pick(["urls", "urls", *PEOPLE])
        fresh = f"{name}{len(self.story)}"
        if name == "urls":
            notify["urls"] = self.pick(
                [[], [address(fresh)], [*notify["urls"][-1:], address(fresh)], notify["urls"][1:]]
            )
        else:
            notify["recipients"][name] = address(fresh)
        yield from self.mend_file()

    def remove_last_limit(self):
        if len(self.settings["limits"]) > 1:
            self.settings["limits"].pop()
        yield from self.mend_file()

    def mend_file(self):
        self._save()
        self.changed_s["settings"] = self.clock.monotonic + 10
        yield 15

    def damage_file(self):
        self._damage(self.pick(["empty", "gone", "mistyped"]))

    def damage_file_and_restart(self):
        self.kill()
        self._damage(self.pick(["empty", "gone", "mistyped", "cut", "edited and cut", "edited and cut in a number"]))
        self._start_again()

    # Services, the store and the gateway

    def phone_fails(self):
        name = self.pick(self.phone_names().values())
        self.rng.choice([self.phones.refusing, self.phones.hanging]).add(name)
        self.changed_s["phones"] = self.clock.monotonic

    def phones_work(self):
        self.phones.refusing.clear()
        self.phones.hanging.clear()
        self.changed_s["phones"] = self.clock.monotonic

    def store_is_locked(self):
        self.lock()
        self.is_locked = True

    def store_is_free(self):
        self.unlock()
        self.is_locked = False
        yield 10

    def restart(self):
        self.kill() if self.is_locked or self.pick(["killed", "stopped"]) == "killed" else self.stop()
        yield self.pick([0, 0, 120, 900])
        self._start_again()

    def phone_names(self):
        """By the name that routes know, or by the phone's own."""
        notify = self.settings["notify"]
        urls = {url: url for url in notify["urls"]} | notify["recipients"]
        return {name: url.rpartition("/")[2] for name, url in urls.items()}

    def _start_again(self):
        has_missed_clock_step = self.changed_s["clock"] >= self._turned_s
        has_unstored_edit = not self.damage and self.settings != self._stored_settings
        if self.is_locked or self.settings != self._stored_settings or has_missed_clock_step:
            self.forgot_s = self.clock.monotonic
        if self.damage:
            self.settings = deepcopy(self._stored_settings)
        self.is_damage_to_be_told = bool(self.damage)
        self.start()
        self.note("started", "start")
        if has_unstored_edit and "cut short" in self.problems().get("settings", ""):
            self._do(commands.ReloadSettings())

    def _mute(self, incident, hours):
        if self._do(commands.Mute(incident.id, hours)):
            now_s = self.clock.monotonic
            self.mutes[incident.topic] = Mute(
                now_s, now_s + hours * 3600, hours and self.clock.wall + hours * 3_600_000
            )

    def _do(self, command):
        with suppress(sqlite3.OperationalError):  # which the page shows as a failure
            return not self.execute(command).is_error
        return False

    def _edit(self, name, entries, old, new):
        if new not in entries and (old or new) and self._do(commands.EditEntry(name, old, new)):
            place = entries.index(old) if old else len(entries)
            entries[place : place + 1] = [new] if new else []
            self.note(f"now {new}", "settings")
            self._note_stored()

    def _an_alarm(self):
        alarms = [incident for incident in self.incidents() if incident.severity == "alarm"]
        chosen = [incident for incident in alarms if incident.closed is None] + alarms[-1:]
        incident = self.rng.choice(chosen) if chosen else None
        self.note(incident and incident.key)
        return incident

    def _limit(self):
        place = self.rng.choice([{"node": name} for name in FREEZERS])
        return place | {
            "channel": "temperature",
            "above": self.rng.choice([-15, -10, 5]),
            "minutes": self.rng.choice([0, 5]),
        }

    def _route(self):
        to, then = self.rng.sample(PEOPLE, 2)
        route = {"to": [to], "then": [then], "after_minutes": self.rng.choice([5, 15])}
        return route | self.rng.choice([{}, {"hours": self.rng.choice(HOURS)}, {"groups": [self.rng.choice(GROUPS)]}])

    def _first_settings(self):
        routes = [
            {"to": ["cook"], "groups": ["Kitchen"]},
            {"to": ["nurse"], "groups": ["Pharmacy"], "then": ["boss"], "after_minutes": 10},
        ]
        places = dict(zip(FREEZERS, GROUPS, strict=True)) | {"shelf": "Kitchen", "drawer": "Pharmacy"}
        return {
            "timezone": "UTC",
            "nodes": {name: {"group": group} for name, group in places.items()},
            "corrections": [],
            "notify": {
                "urls": self.rng.choice([[], [], [address("office")]]),
                "recipients": {name: address(name) for name in PEOPLE},
                "routes": self.rng.choice([routes, routes, [self._route()], []]),
            },
            "limits": [
                *({"node": name, "channel": "temperature", "above": -15, "minutes": 5} for name in FREEZERS),
                {"node": "fish", "channel": "door", "above": 0.5, "minutes": 2},
            ],
        }

    def _save(self):
        self.damage = None
        self.is_damage_to_be_told = False
        self.write(tomlkit.dumps(self.settings).rstrip() + self.rng.choice(["", "\n", "\n# The end\n"]))

    def _damage(self, how):
        file = self.state.settings_file
        if self.damage and how not in ("empty", "gone"):
            return
        text = "" if self.damage else file.read_text()
        edited = f'sensitivity = "low"\n{text}'
        damaged = {"mistyped": f"sensitivty = 1\n{text}"}
        if "[[limits]]" in text and self._stored_settings["limits"]:
            damaged["cut"] = text.partition("[[limits]]")[0]
            damaged["edited and cut"] = edited.partition("[[limits]]")[0]
        if "above = -1" in text and self.settings == self._stored_settings:  # a number that it has never had may be any
            damaged["edited and cut in a number"] = "".join(edited.rpartition("above = -1")[:2])
        self.damage = how
        self.write(damaged.get(how, ""))
        if how == "gone":
            file.unlink()

    def _give_history(self):
        """Enough for the gateway to know each node's period, and to find the office's heat odd."""
        now_ms = self.clock.wall
        for node in self.nodes.values():
            minutes = range(200 if node.name == "office" else 50, 0, -1)
            self.publish(node.name, [{"ts": now_ms - 60_000 * n} | node.reading(n) for n in minutes])


MOVES = {
    World.thaw: 6,
    World.power_cut: 4,
    World.recover: 4,
    World.all_recover: 4,
    World.recover_for_a_while: 2,
    World.probe_dies: 2,
    World.node_dies: 2,
    World.node_is_back: 2,
    World.network_fails: 2,
    World.backlog_stalls: 2,
    World.node_returns_without_its_probe: 1,
    World.door_swings: 2,
    World.office_changes: 2,
    World.clock_steps: 3,
    World.mute: 3,
    World.mute_through_a_second_thaw: 2,
    World.acknowledge: 4,
    World.mark: 2,
    World.pause: 1,
    World.edit_limit: 3,
    World.edit_route: 4,
    World.correct: 2,
    World.regroup: 1,
    World.change_address: 3,
    World.remove_last_limit: 1,
    World.mend_file: 1,
    World.damage_file: 1,
    World.damage_file_and_restart: 2,
    World.phone_fails: 3,
    World.phones_work: 2,
    World.store_is_locked: 2,
    World.store_is_free: 3,
    World.restart: 4,
}
