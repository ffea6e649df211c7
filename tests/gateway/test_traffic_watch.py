"""From packets to the store, with packets from files in place of an interface."""

from harness import lan
from harness.lan_scenes import ATTACKS
from tests.support.traffic import scan, write
from vedette_gateway.commands.types import LabelDevice
from vedette_gateway.daemon.live_traffic import LiveTraffic
from vedette_gateway.outputs.notifications.cases import Case
from vedette_gateway.outputs.notifications.compose import Style, compose
from vedette_gateway.outputs.notifications.news import News
from vedette_gateway.store import devices, incidents
from vedette_gateway.store.traffic import ordinary_rows
from vedette_gateway.traffic.captures import Capture
from vedette_gateway.wording.network import host_name
from vedette_gateway.wording.summaries import summary
from vedette_models.traffic import hosts
from vedette_models.traffic.packets import no_packets


def test_a_scan_is_stored_and_once_marked_normal_becomes_training_data(bench, tmp_path, monkeypatch):
    monkeypatch.setattr("vedette_gateway.daemon.live_traffic.SAMPLE_MS", 0)
    path, traffic = tmp_path / "scan.pcap", LiveTraffic(bench.context, "eth0")

    def hear(start):
        write(path, scan(start=start))
        for packets in Capture(path):
            traffic.take(packets, packets.time[-1])
        traffic.take(no_packets(), packets.time[-1] + 300)
        bench.context.inbox.run_calls()
        bench.send()
        return bench.incidents()

    [incident] = hear(0)
    assert (incident.kind, incident.closed is not None) == ("intrusion", True)
    assert ordinary_rows(bench.database, hosts.NAME) is None
    bench.pipeline.mark_normal(incident, True)
    assert len(hear(1000)) == 1
    assert len(ordinary_rows(bench.database, hosts.NAME)) > 0


def hear_frames(bench, traffic, path, timed, start_s=0):
    for packets in Capture(lan.write(path, lan.later(start_s, timed))):
        traffic.take(packets, packets.time[-1])
    bench.clock.advance(60)
    traffic.take(no_packets(), packets.time[-1] + 300)
    bench.context.inbox.run_calls()
    bench.send()
    return bench.incidents()


def test_labels_name_the_parties_and_outlast_a_restart(bench, tmp_path):
    path = tmp_path / "lan.pcap"
    hear_frames(bench, LiveTraffic(bench.context, "eth0"), path, lan.at_work(0, 60))
    assert bench.execute(LabelDevice(lan.ROUTER.hardware, " Cellar router ")).outcome == "done"
    assert bench.execute(LabelDevice(lan.LOCK.hardware, "Lock")).outcome == "not found"
    [before, _] = devices.all_devices(bench.database)

    bench.restart()
    traffic = LiveTraffic(bench.context, "eth0")
    [incident] = hear_frames(bench, traffic, path, ATTACKS["ARP: replies to one victim"](), 1000)
    assert f"that it is Cellar router ({lan.ROUTER.address}, {lan.ROUTER.hardware})" in summary(incident)
    assert host_name(incident) == "Cellar router"
    router, *others = devices.all_devices(bench.database)
    assert (router.label, router.first_seen, len(others)) == ("Cellar router", before.first_seen, 2)

    bench.pipeline.mark_normal(incident, True)
    assert len(hear_frames(bench, traffic, path, ATTACKS["ARP: replies to one victim"](), 2000)) == 1
    other_impostor = lan.at_work(-60, 60) + lan.every(2, 0, 9, lan.reply(lan.LOCK.at(lan.ROUTER.address), lan.LAPTOP))
    assert len(hear_frames(bench, traffic, path, other_impostor, 3000)) == 2


def test_a_new_device_waits_for_the_digest(bench, tmp_path):
    timed = [*lan.every(40_000, 0, 500_000, lan.ask(lan.ROUTER, lan.LAPTOP)), (400_000, lan.ask(lan.LOCK, lan.ROUTER))]
    [notice] = hear_frames(bench, LiveTraffic(bench.context, "eth0"), tmp_path / "lan.pcap", timed)
    [held] = incidents.open_or_held(bench.database)
    letter = compose(bench.settings, None, [News(Case(held.incident), "closed")], Style(1000))
    assert held.incident.severity == "notice"
    assert letter.body == f"Espressif device: {summary(notice)}"


def test_a_phone_that_is_labelled_while_the_gateway_runs_is_not_forgotten(bench, tmp_path):
    path, traffic = tmp_path / "lan.pcap", LiveTraffic(bench.context, "eth0")
    phone = lan.Host("02:11:22:33:44:55", "192.168.7.80")
    router = lan.every(40_000, 0, 400_000, lan.ask(lan.ROUTER, lan.LAPTOP))
    hear_frames(bench, traffic, path, [(0, lan.ask(phone, lan.ROUTER)), *router])
    bench.execute(LabelDevice(phone.hardware, "My phone"))
    bench.clock.advance(600)
    hear_frames(bench, traffic, path, router, 500_000)
    weeks_later = [(0, lan.ask(lan.LOCK, lan.ROUTER)), (100, lan.ask(phone, lan.ROUTER))]
    assert [one.node for one in hear_frames(bench, traffic, path, weeks_later, 40 * 86_400)] == [lan.LOCK.address]
