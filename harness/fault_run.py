"""Kills the gateway, its broker and InfluxDB while nodes send, then counts what was lost, doubled or untold."""

import json
import os
import queue
import random
import re
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from harness.gateway import Client, RunningGateway, wait_for
from harness.influx import HttpStub, InfluxDb, forward
from harness.rooms import DAY, detect, messages, readings, room
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Limit, Settings
from vedette_gateway.store import incidents
from vedette_gateway.store.database import opened
from vedette_gateway.store.readings import pages
from vedette_gateway.wording.summaries import summary
from vedette_models.rooms.disturb import disturb

N_NODES = 10
BAD = [b'{"t": 2', b"\xff\xfe", b"", b"[]", b'{"lux": "x"}', b"[" * 5000, b'{"ts": "now", "lux": 1}']
RESEND_S = 1
LIMIT = Limit(channel="probe", above=8.0, minutes=30.0)
EXCURSION_EVERY_MIN = 1500


class Excursion(NamedTuple):
    node: str
    value: int  # its own, so that a message shows which excursion it tells of
    start: int  # minutes
    end: int


def stage_excursions(rooms, rng):
    """Gives each room a fridge's probe, with doors that must raise nothing and excursions that must be told."""
    staged = []
    for node, channels in rooms.items():
        minutes = np.arange(len(channels["temperature"]))
        channels["probe"] = probe = np.where(minutes % 200 < 10, 9, 4 + minutes % 7 / 10)
        for earliest in range(100, len(minutes) - 900, EXCURSION_EVERY_MIN):
            start = earliest + rng.randrange(300)
            staged.append(Excursion(node, 10 + earliest // EXCURSION_EVERY_MIN, start, start + rng.randrange(40, 400)))
            probe[start : staged[-1].end] = staged[-1].value
    return staged


class Webhook:
    """Notes each line of a limit, with how far that node had sent by then."""

    def __init__(self):
        self.nodes, self.told, self.over_at = {}, set(), {}

    def answer(self, _, body):
        for line in json.loads(body)["message"].splitlines():
            if "the limit of 8" in line:
                node = line.partition(":")[0]
                excursion = node, int(re.findall(r"(?:is|reached|at worst) (\d+)", line)[-1])
                self.told.add(excursion)
                if "over after" in line:
                    self.over_at.setdefault(excursion, self.nodes[node].sent_until)
        return 200, b""


class Node(threading.Thread):
    """Keeps each batch until the gateway confirms it, as the firmware does."""

    def __init__(self, name, credentials, batches, n_bad, rng):
        super().__init__(name=name, daemon=True)
        self.credentials, self.batches, self.n_confirmed, self.allowed = credentials, batches, 0, 0.0
        self.bad = Counter(rng.choices(range(len(batches)), k=n_bad))
        self.client, self.rng, self.sent_until = None, rng, 0

    def run(self):
        for number, batch in enumerate(self.batches):
            while number > self.allowed * len(self.batches):
                time.sleep(0.01)
            self.deliver(batch, self.bad[number])
            self.n_confirmed += 1

    def deliver(self, batch, n_bad):
        self.sent_until = batch[-1]["seq"]
        while not self.send(batch, n_bad):
            time.sleep(0.1)

    def send(self, batch, n_bad):
        with suppress(OSError, queue.Empty):
            if not (self.client and self.client.connected):
                self.client = None
                self.client = Client(credentials=self.credentials)
                self.client.client.subscribe(f"vedette/{self.name}/ack")
            for payload in [*self.rng.choices(BAD, k=n_bad), json.dumps(batch)]:
                self.client.client.publish(f"vedette/{self.name}/readings", payload, 1)
            waiting = {one["seq"] for one in batch}
            while waiting:
                waiting -= set(self.client.receive(RESEND_S)[1]["seqs"])
            return True
        return False


def run(folder, n_readings, n_kills, n_bad, seed):
    rng, days = random.Random(seed), n_readings / N_NODES / DAY
    rooms = {
        f"n{one}": disturb(np.random.default_rng([seed, one]), room("office", seed + one, days), 2000)[0]
        for one in range(N_NODES)
    }
    staged, webhook = stage_excursions(rooms, rng), Webhook()
    sent = readings(**rooms)
    kills = Counter()
    with ExitStack() as stack:
        influx = stack.enter_context(InfluxDb(folder))
        network = stack.enter_context(HttpStub(forward(influx)))
        phone = stack.enter_context(HttpStub(webhook.answer)).url.replace("http", "json")
        settings = f'[influx]\nurl = "{network.url}"\n[notify]\ngather_seconds = 0\nurls = ["{phone}"]\n'
        settings += f'[[limits]]\nchannel = "{LIMIT.channel}"\nabove = {LIMIT.above}\nminutes = {LIMIT.minutes}'
        gateway = RunningGateway(folder, settings)
        batches = list(messages(sent))
        nodes = [
            Node(
                name,
                gateway.add_node(name),
                [batch for own, batch in batches if own == name],
                n_bad // N_NODES,
                random.Random(rng.random()),
            )
            for name in rooms
        ]
        webhook.nodes = {node.name: node for node in nodes}
        stack.enter_context(gateway)
        for node in nodes:
            node.start()
        for number in range(n_kills):
            # Each kill falls at a random point of its own share of the readings.
            goal = (number + rng.random() * 0.9) / n_kills * len(batches)
            for node in nodes:
                node.allowed = (number + 1) / n_kills
            wait_for(lambda goal=goal: sum(node.n_confirmed for node in nodes) >= goal, 300)
            kills[victim := ("gateway", "broker", "influxdb")[number % 3]] += 1
            if victim == "broker":
                os.kill(int((gateway.state.broker / "pid").read_text()), signal.SIGKILL)
            else:
                (process := gateway if victim == "gateway" else influx).kill()
                process.start()
        for node in nodes:
            node.join()
            # "Over" waits for the present, and all that went before was a backlog.
            newest = next(one for one in reversed(sent) if one.node == node.name)
            sent.append(Reading(node.name, int(time.time()) * 1000, dict(newest.values)))
            node.deliver(next(messages(sent[-1:]))[1], 0)
            node.client.__exit__()
        wait_for(lambda: influx.count() >= len(sent), 600)
        # The end of an excursion is no news once the next has begun.
        last_ones = {one[:2] for one in {one.node: one for one in staged}.values()}
        with suppress(AssertionError):  # what is missing is counted below
            wait_for(lambda: last_ones <= webhook.over_at.keys())
        forwarded = Counter()
        for name in rooms:
            forwarded.update(
                (name, row["time"]) for row in influx.query(f"SELECT temperature FROM readings WHERE node = '{name}'")
            )
        rejected = gateway.status()["rejected"]

    with opened(gateway.state.database) as database:
        arrivals = [(one.node, one.time) for _, page in pages(database) for one in page]
        raised = [one.incident for one in incidents.newest(database) if one.incident.kind != "silent"]
    by_key = {(one.node, one.time): one for one in sent}
    stored, wanted = Counter(arrivals), Counter(by_key.keys())
    undisturbed = detect(deepcopy([by_key[key] for key in arrivals]), Settings(limits=[LIMIT]))
    # Nodes that are hours apart cannot be each other's neighbours, as they are in a log.
    in_time_order = detect(deepcopy(sent), Settings(limits=[LIMIT]))
    return {
        "readings": len(sent),
        "kills": dict(kills),
        "bad_messages": n_bad,
        "rejected_with_resends": rejected,
        "sqlite": {"lost": (wanted - stored).total(), "doubled": (stored - wanted).total()},
        "influxdb": {"lost": (wanted - forwarded).total(), "doubled": (forwarded - wanted).total()},
        "incidents": len(raised),
        "differing_incidents": sorted(map(str, set(_facts(raised)) ^ set(_facts(undisturbed)))),
        "unlike_those_in_time_order": len(set(_facts(raised)) - set(_facts(in_time_order))),
        "incidents_in_time_order": len(in_time_order),
        "excursions": {
            "staged": len(staged),
            "told": sum(one[:2] in webhook.told for one in staged),
            "nodes_never_told_as_over": len(last_ones - webhook.over_at.keys()),
            "over_while_it_lasted": sum(webhook.over_at.get(one[:2], one.end) < one.end for one in staged),
            "other_limit_alarms": len(webhook.told - {one[:2] for one in staged}),
        },
    }


def _facts(found):
    return sorted((one.key, one.closed, summary(one)) for one in found)
