"""Traffic detection on real captures: false alarms, delays, devices that turn, and speed beside a plain dpkt loop.

    python benchmarks/captures.py FOLDER [--model BUNDLE] [--json OUT] [--only PART...] [--tuning]

FOLDER holds benign/, applications/, device-weeks/, attack/ and lan-attacks/. With --tuning, the held-out half of
the first two is not read.
"""

import argparse
import json
import lzma
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import dpkt
import numpy as np

from harness import lan, lan_scenes, turns
from vedette_cloud.simulation import ordinary
from vedette_cloud.simulation.draws import LAN
from vedette_cloud.simulation.packets import delayed, mix
from vedette_cloud.simulation.pcap import write_capture
from vedette_cloud.simulation.scenes import make_scene
from vedette_gateway.records.incident import final_states
from vedette_gateway.traffic.captures import Capture
from vedette_gateway.traffic.devices.counts import starter_model
from vedette_gateway.traffic.monitor import Monitor
from vedette_gateway.traffic.watcher import Watcher
from vedette_gateway.wording.summaries import summary
from vedette_models.bundles.file import load_bundle, starter_path
from vedette_models.errors import DataError
from vedette_models.traffic.packets import ARP, MAPPED, Packets, no_packets

N_MIXES = 20
N_TRIALS = 200
N_TURNS = 30  # of each kind in each week
DAY_S = 86_400
# Seconds from a capture's start to its first forged frame, guess or probe; model-labelled.
ONSETS_S = {
    "arp-spoofing-arp-frames-only.pcap": 1.6,
    "arp-spoofing-both-ways.pcap": 16.8,
    "arp-spoofing-three-frames.pcapng": 4.6,
    "ssh-guessing-port-902.pcap": 0.2,
    "infected-host-sweeping.pcap": 513.3,
}


def split(folder):
    """Folder name -> the captures that were tuned on, and those that were held out."""
    benign = sorted((folder / "benign").iterdir())
    applications = sorted((folder / "applications").iterdir())
    d_link = [path for path in benign if path.name.startswith("D-Link")]
    return {
        "benign": (d_link, [path for path in benign if path not in d_link]),
        "applications": (applications[::2], applications[1::2]),
    }


def read(path):
    return Packets.join([no_packets(), *Capture(path)])


def watch(bundle, *batches):
    monitor = Monitor(Watcher(bundle))
    return final_states([change for packets in batches for change in monitor.feed(packets)] + monitor.finish())


def alarms(incidents):
    return [incident for incident in incidents if incident.severity == "alarm"]


def ordinary_figures(bundle, paths):
    found = {}
    for path in paths:
        try:
            found[path.name] = watch(bundle, *Capture(path))
        except DataError:  # a link type that is not read
            continue
    return {
        "captures": len(found),
        "unreadable": len(paths) - len(found),
        "with_an_alarm": sum(bool(alarms(incidents)) for incidents in found.values()),
        "incidents": {
            name: [f"{one.severity}: {summary(one)}" for one in some] for name, some in found.items() if some
        },
    }


def mixed(rng, attack, onset_s, others):
    """At a random moment, amid six ordinary captures, with the busiest receiver also browsing and transferring."""
    target = int(turns.commonest(attack.destination)[1] ^ MAPPED)
    start = 1.7e9 + rng.uniform(0, 60)
    around = [others[index] for index in rng.choice(len(others), 6)]
    parts = [delayed(part, start - np.median(part.time)) for part in around]
    parts += [delayed(activity(rng, target), start - 1) for activity in (ordinary.browsing, ordinary.transfer)]
    packets = mix([delayed(attack, start - onset_s), *parts])
    return packets[np.abs(packets.time - start) < 1000], start


def attack_figures(bundle, path, others):
    attack = read(path)
    first_ip_s = attack.time[(attack.ether_type != ARP).argmax()]
    onset_s = attack.time[0] + ONSETS_S[path.name] if path.name in ONSETS_S else first_ip_s
    alone = alarms(watch(bundle, attack))
    rng = np.random.default_rng(0)
    mixes = (mixed(rng, attack, onset_s, others) for _ in range(N_MIXES))
    trials = [(alarms(watch(bundle, packets)), start) for packets, start in mixes]
    delays = [found[0].opened / 1000 - start for found, start in trials if found]
    return {
        "summaries": [summary(incident) for incident in alone],
        "delay_s": round(alone[0].opened / 1000 - onset_s, 1) if alone else None,
        "mixes": N_MIXES,
        "mixes_with_one_alarm": sum(len(found) == 1 for found, _ in trials),
        "longest_mixed_delay_s": round(max(delays), 1) if delays else None,
    }


def turn_figures(bundle, path):
    """Each turn begins at a random moment after the third day. It is caught by a `device` incident that opens then."""
    week = read(path)
    figures = {}
    for kind, turn in enumerate(turns.TURNS):
        delays = []
        for trial in range(N_TURNS):
            rng = np.random.default_rng([kind, trial, len(week)])
            start = rng.uniform(week.time[0] + 3 * DAY_S, week.time[-1] - turns.HOUR_S)
            monitor = Monitor(Watcher(bundle))
            changes = monitor.feed(turns.turned(rng, week, turn, start))
            changes += monitor.feed(no_packets(), start + turns.HOUR_S)
            opened = [one.opened / 1000 - start for one in changes if one.subject == "habits"]
            delays += [delay for delay in opened if 0 <= delay <= turns.HOUR_S][:1]
        median_min = round(np.median(delays) / 60) if delays else None
        figures[turn.__name__] = {"added": N_TURNS, "caught": len(delays), "median_delay_min": median_min}
    return figures


def generated_figures(bundle):
    rng = np.random.default_rng(2**40)
    false_alarms = {
        activity.__name__: sum(
            bool(watch(bundle, delayed(activity(rng, LAN + 2), 1.7e9 + rng.uniform(0, 60)))) for _ in range(N_TRIALS)
        )
        for activity in ordinary.ACTIVITIES
    }
    with tempfile.TemporaryDirectory() as folder:

        def delays(scene):
            found = watch(bundle, read(lan.write(Path(folder, "scene.pcap"), scene())))
            return [round(incident.opened / 1000 - lan.START_S, 1) for incident in found]

        every_scene = lan_scenes.ATTACKS | lan_scenes.ORDINARY | lan_scenes.NOTICES
        scenes = {name: delays(scene) for name, scene in every_scene.items()}
    return {f"false_alarms_in_{N_TRIALS}": false_alarms, "incidents_after_s": scenes}


def speed(bundle, paths):
    """The best of five rounds, in processor time, on unpacked files. Loading the models is not counted."""
    starter_model()
    ours = theirs = np.inf
    for _ in range(5):
        watchers = [Watcher(bundle) for _ in paths]
        began = time.process_time()
        for path, watcher in zip(paths, watchers, strict=True):
            monitor = Monitor(watcher)
            for packets in Capture(path):
                monitor.feed(packets)
            monitor.finish()
        middle = time.process_time()
        n_packets = 0
        for path in paths:
            with path.open("rb") as file:
                for _, frame in dpkt.pcap.UniversalReader(file):
                    dpkt.ethernet.Ethernet(frame)
                    n_packets += 1
        ours = min(ours, middle - began)
        theirs = min(theirs, time.process_time() - middle)
    return {"packets": n_packets, "packets_per_s": round(n_packets / ours), "times_dpkt": round(theirs / ours, 1)}


def speed_figures(bundle, folder):
    figures = {path.name: speed(bundle, [path]) for path in sorted((folder / "attack").iterdir())}
    figures["lan-attacks"] = speed(bundle, sorted((folder / "lan-attacks").iterdir()))
    figures["benign"] = speed(bundle, sorted((folder / "benign").glob("*.pcap")))
    with tempfile.TemporaryDirectory() as scratch:
        for packed in sorted((folder / "device-weeks").glob("*.xz")):
            path = Path(scratch, packed.stem)
            path.write_bytes(lzma.decompress(packed.read_bytes()))
            figures[path.name] = speed(bundle, [path])
        scenes = [make_scene(np.random.default_rng([2**40, n]), n % 2 == 0).packets for n in range(60)]
        path = Path(scratch, "long.pcap")
        write_capture(path, mix([replace(one, time=one.time + 60 * n) for n, one in enumerate(scenes)]))
        figures["a generated hour"] = speed(bundle, [path])
        figures["a DHCP flood"] = speed(bundle, [lan.write(path, lan_scenes.ATTACKS["Starvation: a flood"]())])
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", type=Path, default=starter_path("traffic"))
    parser.add_argument("--json", type=Path)
    parser.add_argument("--only", nargs="+", choices=["ordinary", "attacks", "weeks", "turns", "generated", "speed"])
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    folder = arguments.folder
    bundle = load_bundle(arguments.model)
    halves = split(folder)
    weeks = sorted((folder / "device-weeks").iterdir())
    names = ["tuned on"] if arguments.tuning else ["tuned on", "held out"]

    def attacks():
        paths = [path for kind in ("benign", "applications") for path in halves[kind][len(names) - 1]]
        others = [packets for packets in map(read, paths) if len(packets)]
        captures = [path for kind in ("attack", "lan-attacks") for path in sorted((folder / kind).iterdir())]
        return {path.name: attack_figures(bundle, path, others) for path in captures}

    parts = {
        "ordinary": lambda: {
            f"{kind}, {name}": ordinary_figures(bundle, paths)
            for kind, both in halves.items()
            for name, paths in zip(names, both, strict=False)
        },
        "attacks": attacks,
        "weeks": lambda: ordinary_figures(bundle, weeks),
        "turns": lambda: {path.name: turn_figures(bundle, path) for path in weeks},
        "generated": lambda: generated_figures(bundle),
        "speed": lambda: speed_figures(bundle, folder),
    }
    results = {"bundle": bundle.id, "sensors_bundle": starter_model().id}
    results |= {name: part() for name, part in parts.items() if name in (arguments.only or parts)}
    print(text := json.dumps(results, indent=2, ensure_ascii=False))
    if arguments.json:
        arguments.json.write_text(text + "\n")


if __name__ == "__main__":
    main()
