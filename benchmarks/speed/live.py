"""The running gateway, beside its rivals on the same broker."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec

import numpy as np

from benchmarks.speed.site import Publisher, cpu_s, learned_state, proc_number, traffic, wait_until_stored
from harness.gateway import Client, OpenBroker, RunningGateway
from harness.influx import HttpStub
from vedette_models.bundles.file import starter_path

N_NODES = 200


@contextmanager
def site(folder, n_nodes, settings=""):
    folder.mkdir()
    learned_state(folder / "state", n_nodes)
    with (
        OpenBroker(folder) as broker,
        RunningGateway(folder, settings, broker.url) as gateway,
        closing(Publisher(broker.port)) as publisher,
    ):
        yield gateway, publisher, broker


def gateway_cost(gateway, publisher, minutes, per_message=1):
    """CPU in µs, readings a second, and bytes written, each for a reading."""
    messages, pid = list(traffic(N_NODES, minutes, per_message)), gateway.process.pid
    n_readings, n_before = N_NODES * len(minutes), gateway.status()["scored"]
    before = np.array([cpu_s(pid), time.perf_counter(), proc_number(pid, "io", "write_bytes")])
    publisher.send(messages)
    wait_until_stored(gateway, n_before + n_readings)
    cpu, wall, written = (
        np.array([cpu_s(pid), time.perf_counter(), proc_number(pid, "io", "write_bytes")]) - before
    ) / n_readings
    return cpu * 1e6, 1 / wall, written


def rival_cost(port, publisher, n_minutes, name, *arguments, n_nodes=N_NODES):
    """CPU in µs a message, and messages a second, after one round to warm up."""
    counts = json.dumps([n_nodes, n_nodes * (1 + n_minutes)])
    with ExitStack() as stack:
        command = [sys.executable, "-m", "benchmarks.speed.rivals", name, str(port), counts, *map(str, arguments)]
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(process.kill)
        process.stdout.readline()
        publisher.send(traffic(n_nodes, range(1)))
        process.stdout.readline()
        messages = list(traffic(n_nodes, range(1, 1 + n_minutes)))
        cpu, started = cpu_s(process.pid), time.perf_counter()
        publisher.send(messages)
        process.stdout.readline()
        return (cpu_s(process.pid) - cpu) / len(messages) * 1e6, len(messages) / (time.perf_counter() - started)


def throughput(folder, report):
    with site(folder / "throughput", N_NODES) as (gateway, publisher, broker):
        start, costs = 0, {}
        for size, n_minutes in (("20,000", 100), ("200,000", 1000)):
            for per_message in (1, 50):
                costs[size, per_message] = gateway_cost(
                    gateway, publisher, range(start, start + n_minutes), per_message
                )
                start += n_minutes
        gateway.stop()
        for size, n_minutes in (("20,000", 100), ("200,000", 1000)):
            on_stock, _ = rival_cost(broker.port, publisher, n_minutes, "bare")
            on_patched, _ = rival_cost(broker.port, publisher, n_minutes, "bare_patched")
            for per_message, form, target in ((1, "one a message", 1.3), (50, "arrays of 50", 1)):
                cpu, _, _ = costs[size, per_message]
                report(
                    f"CPU a reading, {form}, {size} readings",
                    f"{cpu:.1f} µs: {cpu / on_stock:.2f} × bare on stock paho ({on_stock:.1f} µs), "
                    f"{cpu / on_patched:.1f} × bare on the patched client ({on_patched:.1f} µs)",
                    f"≤ {target} × stock",
                )
        cpu, rate, written = costs["200,000", 1]
        report("Written a reading under load", f"{written:,.0f} bytes", "≤ 2,000")
        with HttpStub(lambda *_: (204, b"")) as influx:
            rivals = {"the plain pipeline, same model": (10, "plain", starter_path("sensors"))}
            if find_spec("river"):
                rivals["paho, River and influxdb-client"] = (100, "river", influx.url)
            if find_spec("torch"):
                rivals["the plain pipeline, paper preset"] = (5, "plain", _paper_bundle(folder))
            for name, arguments in rivals.items():
                their_cpu, their_rate = rival_cost(broker.port, publisher, *arguments)
                found = f"{rate / their_rate:.1f} × the readings a second ({rate:,.0f} / {their_rate:,.0f}); "
                found += f"{their_cpu / cpu:.1f} × less CPU"
                report(f"Against {name}", found, "≥ 20 ×" if "same" in name else "")


def latency(folder, report):
    """One reading in fifty passes a limit. The time runs until the incident arrives over MQTT."""
    with site(folder / "latency", N_NODES, '[[limits]]\nchannel = "probes"\nabove = 100') as (_, publisher, broker):
        sent, delays = {}, []
        messages = [
            (
                topic,
                payload.replace('"probes": ', '"probes": 99') if (number // N_NODES + number) % 50 == 0 else payload,
            )
            for number, (topic, payload) in enumerate(traffic(N_NODES, range(150)))
        ]

        def note(topic, payload):
            if '"probes": 99' in payload:
                sent[topic.split("/")[1]] = time.perf_counter()

        def hear(_client, _data, message):
            if (incident := json.loads(message.payload))["kind"] == "limit" and incident["event"] == "opened":
                delays.append(time.perf_counter() - sent[incident["node"]])

        with Client(broker.port).subscribe("vedette/+/incidents") as listener:
            listener.client.on_message = hear
            publisher.send(messages, 1000, note)
            time.sleep(1)
    report(
        "Publish to incident at 1,000 a second, 99th percentile",
        f"{np.percentile(delays, 99) * 1000:.0f} ms, of {len(delays)}",
        "≤ 250 ms",
    )


def idle(folder, report):
    with site(folder / "idle", 10) as (gateway, publisher, _):
        messages = list(traffic(10, range(2)))
        time.sleep(2)
        cpu, started = cpu_s(gateway.process.pid), time.perf_counter()
        publisher.send(messages, 10 / 30)
        share = (cpu_s(gateway.process.pid) - cpu) / (time.perf_counter() - started)
    report("Idle, 10 nodes every 30 s", f"{share:.2%} of a core", "≤ 1 %")


def _paper_bundle(folder):
    out, options = folder / "paper.bundle", "--preset paper --rooms 1 --updates 2 --rbf-start random"
    subprocess.run(
        [sys.executable, "-m", "vedette_gateway", "train", "sensors", "--out", out, *options.split()],
        check=True,
        capture_output=True,
    )
    return out
