"""What the hub makes of heartbeats, and what a gateway makes of its orders."""

import json
from types import SimpleNamespace

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from harness.influx import HttpStub
from harness.pipeline import Bench, FakeClock
from tests.support.bundles import variant
from vedette_cloud.publishing.absences import AbsenceWatch
from vedette_cloud.publishing.client import HubClient
from vedette_cloud.publishing.hub import Hub, HubNotify
from vedette_cloud.publishing.overview import all_sites, lines_of
from vedette_gateway.daemon.components.room_models import RoomModels
from vedette_gateway.daemon.components.uplink import HubUplink
from vedette_gateway.records.evidence import NoReadings, Verbatim
from vedette_gateway.records.incident import Incident, node_source
from vedette_gateway.settings.schema import Settings
from vedette_gateway.times import DAY_MS
from vedette_gateway.updates.listing import describe_models
from vedette_gateway.updates.model_store import ModelStore, Outcome
from vedette_gateway.updates.rollback_order import Order, obey, order_topic, sign_order
from vedette_gateway.updates.signed_bundle import sign, verify_header
from vedette_gateway.updates.site_status import site_status
from vedette_models.errors import BundleError


@pytest.fixture
def hub(tmp_path):
    made = Hub(tmp_path / "hub")
    made.create("127.0.0.1", "127.0.0.1:1")
    return made


def hear(client, site, status, retain=False):
    for leaf, payload in (("online", b"true"), ("status", msgspec.json.encode(status))):
        client._on_message(
            None, None, SimpleNamespace(topic=f"vedette-sites/{site}/{leaf}", payload=payload, retain=retain)
        )


def released_heartbeat(time_ms):
    return {"time": time_ms, "models": {"sensors": "starter"}, "outcomes": [], "problems": {}}


def put_in_use(state, bundle, time_ms=0, serial=None):
    ModelStore(state.models).record(Outcome(time_ms, "sensors", bundle.id, "installed", "", serial), bundle)


def test_a_site_that_stops_is_told_once_whatever_its_clock_says_and_through_a_restart(hub):
    clock = FakeClock()
    for site in ("shop", "shed", "planned"):
        hub.pair(site)
    from_the_future = released_heartbeat(clock.wall_ms() + 100 * DAY_MS)
    with HttpStub() as phone:
        settings = HubNotify(urls=[phone.url.replace("http", "json")])

        def start():
            client = HubClient(hub, clock)
            hear(client, "shop", from_the_future, retain=True)
            return client, AbsenceWatch(client, settings, clock)

        def titles_after(seconds):
            clock.advance(seconds)
            hear(client, "shed", released_heartbeat(0))
            phone.requests.clear()
            watch.check()
            return [json.loads(body)["title"] for _, body, status in phone.requests if status == 200]

        client, watch = start()
        assert titles_after(290) == []
        phone.answer = lambda *_: (500, b"")
        assert titles_after(20) == []
        phone.answer = lambda *_: (200, b"")
        assert titles_after(60) == ["shop: stopped reporting"]
        client, watch = start()
        assert titles_after(1) == titles_after(600) == []
        assert [view.name for view in all_sites(client) if view.absence] == ["planned", "shop"]
        assert titles_after(4 * 3600) == ["shop: stopped reporting"]
        hear(client, "shop", from_the_future)
        assert (titles_after(1), titles_after(1)) == (["shop: reporting again"], [])


def test_only_a_site_that_says_so_counts_as_well(hub, tmp_path):
    bench = Bench(tmp_path / "site")
    client = HubClient(hub, bench.clock)
    now_ms = bench.clock.wall_ms()
    nodes = {"milk": bench.pipeline.edit_node("milk")}
    well = site_status(bench.state, Settings(), nodes, {}, now_ms)
    bench.pipeline.report(Incident(node_source("milk"), "silent", now_ms, NoReadings(length_ms=1, period_ms=1)))
    bench.pipeline.commit()
    statuses = {
        "well": well,
        "released": released_heartbeat(now_ms),
        "silent": site_status(bench.state, Settings(), nodes, {}, now_ms),
        "stalled": msgspec.structs.replace(well, problems={"loop": "it has not turned"}),
        "absurd": msgspec.structs.replace(well, time=10**30),
    }
    for site, status in statuses.items():
        hub.pair(site)
        hear(client, site, status)
    views = {view.name: view for view in all_sites(client)}
    assert [name for name, view in views.items() if view.is_well] == ["well"]
    assert lines_of(views["silent"])[:2] == [
        "silent is reporting; no open alarms, 1 of 1 node silent",
        "  silent: milk",
    ]
    assert "does not say" in lines_of(views["released"])[0]
    bench.clock.advance(301)
    assert not any(view.is_well for view in all_sites(client))


@pytest.mark.parametrize("is_server", [False, True])
def test_after_the_hubs_own_start_no_site_is_well_until_it_is_heard(hub, tmp_path, is_server):
    bench = Bench(tmp_path / "site")
    nodes = {"milk": bench.pipeline.edit_node("milk")}

    def status(ahead_ms=0):
        return site_status(bench.state, Settings(), nodes, {}, bench.clock.wall_ms() + ahead_ms)

    kept = {"dead": status(), "fast": status(200_000)}
    bench.clock.advance(20)
    hub.note_start(bench.clock.wall_ms())
    kept["quick"] = status()  # it reached the broker before the hub's own client did
    client = HubClient(hub, bench.clock)
    client._is_watching = is_server
    for site in kept if is_server else ("dead", "quick"):
        hub.pair(site)
        hear(client, site, kept[site], retain=True)
    assert [view.name for view in all_sites(client) if view.is_well] == ["quick"]
    assert lines_of(all_sites(client)[0])[0].startswith("dead has not been heard since the hub started")
    hear(client, "dead", status())
    assert [view.name for view in all_sites(client) if view.is_well] == ["dead", "quick"]


def test_nodes_that_were_only_imported_do_not_count_as_watched(hub, tmp_path):
    bench = Bench(tmp_path / "site")
    client = HubClient(hub, bench.clock)
    hub.pair("shop")
    bench.pipeline.edit_node("milk").is_only_imported = True
    hear(client, "shop", HubUplink(bench.context)._site_status())
    [view] = all_sites(client)
    assert (view.is_well, view.headline()) == (False, "no open alarms, no nodes")


def test_a_site_that_watches_only_its_network_is_well_while_that_works(hub, tmp_path):
    bench = Bench(tmp_path / "site")
    client = HubClient(hub, bench.clock)
    settings = msgspec.convert({"traffic": {"interface": "eth0"}}, Settings)
    for site, problems in (("well", {}), ("unplugged", {"traffic": "eth0 is gone"})):
        hub.pair(site)
        hear(client, site, site_status(bench.state, settings, {}, problems, bench.clock.wall_ms()))
    assert [view.name for view in all_sites(client) if view.is_well] == ["well"]


def test_a_rollback_shows_as_waiting_until_the_site_has_answered(hub, tmp_path):
    bench = Bench(tmp_path / "site")
    client = HubClient(hub, bench.clock)
    pairing = hub.pair("shop")
    put_in_use(bench.state, variant())
    order = sign_order(Order(kind="sensors", target="shop", serial=1, drop=variant().id), hub.signing_key())
    client._on_message(None, None, SimpleNamespace(topic=order_topic("shop", "sensors"), payload=order))
    for waiting in ({"sensors": variant().id}, {}):
        hear(client, "shop", site_status(bench.state, Settings(), {}, {}, 0))
        assert all_sites(client)[0].waiting_rollbacks == waiting
        obey(bench.state, pairing, order, 0)


def test_a_model_that_is_cut_while_it_runs_gets_one_answer_everywhere(tmp_path):
    bench = Bench(tmp_path)
    put_in_use(bench.state, variant())
    models = RoomModels(bench.context)
    bench.context.execute = lambda _: models.reload_models()
    models.reload_models()
    path = bench.context.model_store.path(variant().id)
    whole = path.read_bytes()
    for content, name, is_damaged in ((whole[:100], "starter", True), (whole, variant().id, False)):
        path.write_bytes(content)
        bench.clock.advance(3)
        models.tick_store()
        running = models.status()["room_model"]
        listed = next(one for one in describe_models(bench.state)["models"] if one["role"] == "in use")
        status = site_status(bench.state, Settings(), {}, {}, 0)
        assert (listed["id"], listed["starter"], bool(running.problem)) == (running.description, is_damaged, is_damaged)
        assert (status.models["sensors"], status.room_model, status.to_drop("sensors")) == (name, name, variant().id)


def test_alarms_are_counted_a_week_before_and_after_each_model(tmp_path):
    bench = Bench(tmp_path)
    first, second = variant(), variant(1.1)
    for day, bundle in ((10, first), (11, first), (20, second)):
        put_in_use(bench.state, bundle, day * DAY_MS)
    ModelStore(bench.state.models).roll_back("sensors", 22 * DAY_MS)
    for day, kind in {
        2: "anomaly",
        4: "anomaly",
        9: "limit",
        12: "anomaly",
        18: "anomaly",
        21: "limit",
        23: "limit",
    }.items():
        for node, severity in (("a", "alarm"), ("b", "notice")):
            incident = Incident(node_source(node), kind, day * DAY_MS, Verbatim(text=""), severity=severity)
            bench.pipeline.report(incident.closed_at(day * DAY_MS + 1))
    bench.pipeline.commit()
    effects = site_status(bench.state, Settings(), {}, {}, 40 * DAY_MS).watch.effects
    counts = [(one.bundle, msgspec.structs.astuple(one.before), msgspec.structs.astuple(one.after)) for one in effects]
    week = 7 * DAY_MS
    assert counts == [(second.id, (1, 1, week), (1, 0, 2 * DAY_MS)), (first.id, (2, 1, week), (1, 1, week))]


def test_an_order_is_obeyed_once_and_only_if_it_is_the_hubs_for_this_site_and_model(hub, tmp_path):
    state, pairing, key = Bench(tmp_path / "site").state, hub.pair("shop"), hub.signing_key()
    first, second = variant(), variant(1.1)
    put_in_use(state, first, serial=5)
    put_in_use(state, second, serial=6)

    def order(serial, drop=second.id, target="shop", key=key):
        return sign_order(Order(kind="sensors", target=target, serial=serial, drop=drop), key)

    def in_use():
        return ModelStore(state.models).index().slots["sensors"].stack[-1]

    for forged in (
        order(9, key=Ed25519PrivateKey.generate()),
        order(9, target="shed"),
        order(9).replace(b":9,", b":8,"),
        order(9).partition(b"\n")[2],
        sign(second, key, "shop", 9),
    ):
        with pytest.raises(BundleError):
            obey(state, pairing, forged, 0)
    with pytest.raises(BundleError):
        verify_header(order(9), pairing.key, "shop")
    assert not obey(state, pairing, order(4), 0).is_done
    assert not obey(state, pairing, order(7, drop=first.id), 0).is_done
    assert in_use() == second.id
    assert obey(state, pairing, order(8), 0).is_done
    assert in_use() == first.id
    put_in_use(state, second)  # by hand, at the site
    assert obey(state, pairing, order(8), 0) is None
    assert in_use() == second.id
