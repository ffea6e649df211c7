"""What the pages and the API say, from a gateway in this process. No browser reads them."""

import json
import re
import threading
import urllib.request
from contextlib import contextmanager
from types import SimpleNamespace

import jinja2
import pytest
from starlette.requests import Request

from harness.browser import call
from harness.gateway import free_port
from harness.rooms import DAY, messages, overheat, plain_room, readings
from harness.site import Site
from vedette_firmware.application import own_bytecode
from vedette_gateway.commands.types import MarkNormal, StartPause
from vedette_gateway.daemon.components.node_changes import NodeChanges
from vedette_gateway.settings.schema import Http
from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS
from vedette_gateway.updates.nodes.changes import Change, Changes, save_changes
from vedette_gateway.web.api import query
from vedette_gateway.web.login import set_password
from vedette_gateway.web.server import WebServer
from vedette_gateway.web.templating import TEMPLATES
from vedette_gateway.web.views import charts, incidents, nodes, updates

LIMIT = 'timezone = "Asia/Tokyo"\n[[limits]]\nchannel = "temperature"\nabove = -15'


@pytest.fixture
def site(tmp_path, monkeypatch):
    made = Site(tmp_path, monkeypatch, LIMIT)
    yield made
    made.stop()


@contextmanager
def served(site, **settings):
    port, stop = free_port(), threading.Event()
    server = WebServer(Http(listen=f"127.0.0.1:{port}", **settings), site.page, site.context.vitals)
    thread = threading.Thread(target=server.run, args=[stop])
    thread.start()
    try:
        yield SimpleNamespace(http_port=port, address=server.address)
    finally:
        stop.set()
        thread.join()


def backlog(site, node, values, ago_ms, period_ms=MINUTE_MS):
    """Its last reading is `ago_ms` old."""
    first_ms = site.clock.wall - ago_ms - (len(values) - 1) * period_ms
    rows = [{"ts": first_ms + place * period_ms, "temperature": value} for place, value in enumerate(values)]
    for start in range(0, len(rows), 50):
        site.publish(node, rows[start : start + 50])
    site.run(1, step_s=1)
    site.pipeline.commit()


def send(site, found):
    """Each batch as it is measured, from now on."""
    for node, batch in messages(found, boot=site.clock.wall):
        site.clock.advance(60 * len(batch))
        late_ms = site.clock.wall - batch[-1]["ts"]
        site.publish(node, [row | {"ts": row["ts"] + late_ms} for row in batch])
        site.gateway.turn()
    site.run(1, step_s=1)
    site.pipeline.commit()


def overheated(site):
    """A room that is overheating now."""
    found = readings(closet=overheat(plain_room(2), 2 * DAY - 50, rise=12, minutes=50))
    site.stop().write(LIMIT.replace("-15", "28"))
    send(site.start(), found)
    return site.incidents("anomaly")[0]


def test_a_backlog_that_ended_days_ago_is_overdue_and_not_green(site):
    backlog(site, "old", [-20] * 20, 6 * DAY_MS)
    site.run(300, live=-20)
    backlog(site, "fresh", [-20] * 20, 0)
    backlog(site, "stale", [-20] * 20, 6 * DAY_MS)
    overdue = {node.name: node.is_overdue for node in nodes.all_nodes(site.page)}
    assert overdue == {"old": True, "stale": True, "live": False, "fresh": False}
    with served(site) as server:
        assert "overdue" in call(server, "/nodes/stale")[1]
        assert "overdue</h1>" in call(server, "/")[1]


def test_after_a_restart_a_dead_node_is_overdue_at_once_and_its_silence_has_its_whole_length(site):
    site.run(600, fridge=-20)
    site.stop().run(9 * 60, step_s=60, fridge=None)
    site.start().run(5)
    assert nodes.one_node(site.page, "fridge").is_overdue
    site.run(175)
    site.stop().run(8 * 60, step_s=60)
    site.start().run(5, fridge=-20)
    [silence] = site.incidents("silent")
    assert silence.closed
    assert silence.evidence.length_ms == pytest.approx(20 * MINUTE_MS, abs=40_000)
    assert not nodes.one_node(site.page, "fridge").is_overdue


def test_a_node_whose_clock_is_merely_slow_is_not_overdue(site):
    for _ in range(10):
        site.publish("slow", {"ts": site.clock.wall - HOUR_MS, "temperature": -20})
        site.run(30)
    assert not nodes.one_node(site.page, "slow").is_overdue


def test_an_hour_is_an_hour_and_says_so_if_it_ends_long_ago(site):
    backlog(site, "old", [-20] * 20, 6 * DAY_MS)
    for hours, is_behind in ((1, True), (168, False)):
        asked = charts.SeriesQuery(hours=hours, to_now=True)
        series = charts.series(site.page, "old", asked)
        assert (series.end - series.start, "temperature" in series.channels) == (hours * HOUR_MS, True)
        assert (charts.steps(site.page, ["old"], asked).is_behind, series.end < site.clock.wall) == (is_behind,) * 2


def test_a_weeks_comparison_keeps_each_peak_and_names_who_is_missing(site):
    backlog(site, "spiky", [-20] * 90 + [-10] + [-20] * 90, HOUR_MS)
    backlog(site, "gone", [-20] * 5, 9 * DAY_MS)
    week = charts.comparison(site.page, charts.CompareQuery(nodes="spiky,gone", hours=168, to_now=True))
    [spiky] = week.nodes
    assert (max(spiky.high), min(spiky.low), max(spiky.mean) < -19) == (-10, -20, True)
    assert [(one.name, one.has_channel) for one in week.absent] == [("gone", True)]
    assert [one.kind for one in week.incidents] == ["limit"]
    with served(site) as server:
        assert "Earlier" in call(server, "/compare?hours=168")[1]


def test_incidents_go_by_time_and_the_longest_thaw_comes_first(site):
    for number in range(6):
        backlog(site, f"new{number}", [-10] * 2, 0)
    backlog(site, "thawed", [-3] * 180, 0)
    backlog(site, "past", [-3] * 5 + [-20] * 60, DAY_MS)
    listed = incidents.search(site.page, incidents.IncidentQuery(kind="limit"))
    assert [one.node for one in listed][-2:] == ["thawed", "past"]
    older = incidents.search(site.page, incidents.IncidentQuery(kind="limit", before=listed[4].id))
    assert older == listed[5:]
    assert incidents.open_cards(site.page, site.page.units)[0].incidents[0].node == "thawed"


def test_one_trouble_is_one_card_and_its_chart_has_what_was_expected(site):
    anomaly = overheated(site)
    [limit] = site.incidents("limit")
    with served(site) as server:
        for path in ("/", "/nodes/closet"):
            text = call(server, path)[1]
            assert text.count('<li id="incident-') == 1
            assert set(re.findall(r"incidents/(\d+)", text)) == {str(anomaly.id), str(limit.id)}
            assert "UTC" not in text
        assert call(server, "/incidents")[1].count('<li id="incident-') == 2
    series = charts.series(site.page, "closet", charts.SeriesQuery(hours=6))
    line = series.channels["temperature"]
    assert max(mean - expected for mean, expected in zip(line.mean, line.expected, strict=True) if expected) > 5
    assert anomaly.began < anomaly.opened - MINUTE_MS
    before_it_opened = charts.series(site.page, "closet", charts.SeriesQuery(hours=1, end=anomaly.began + 1))
    assert anomaly.id in [one.id for one in before_it_opened.incidents]


def test_a_mark_that_is_taken_back_after_the_trouble_is_no_longer_shown(site):
    anomaly = overheated(site)
    site.execute(MarkNormal(anomaly.id))
    send(site, readings(closet=plain_room(1)))
    site.execute(MarkNormal(anomaly.id, on=False))
    shown = incidents.one_incident(site.page, anomaly.id)
    assert (shown.normal, shown.ending, bool(shown.closed)) == (False, "unmarked", True)
    site.execute(MarkNormal(anomaly.id))
    assert incidents.one_incident(site.page, anomaly.id).ending == "marked_normal"


def test_weeks_are_compared_once_and_not_at_each_refresh(site):
    backlog(site, "freezer", [-20 + abs(step % 12 - 6) / 2 for step in range(9 * 144)], 0, 10 * MINUTE_MS)
    with served(site) as server:
        text = call(server, "/nodes/freezer")[1]
        assert "How its weeks compare" in text
        assert text.count('<td class="number">-20.0 °C</td>') == 2
        assert "weeks compare" not in call(server, "/nodes/freezer", X_Requested_With="Vedette")[1]


def test_an_unknown_name_in_a_template_is_an_error_and_no_page_has_one(site):
    own_bytecode()  # a page needs it. Inside a request, the skip of --quick would be an error
    with pytest.raises(jinja2.UndefinedError):
        TEMPLATES.from_string("{{ node.lable }}").render(node=SimpleNamespace(label="a"))
    site.run(120, fridge=-3)
    site.context.inbox.put("vedette/fridge/health", json.dumps({"version": "0.1.0"}).encode(), print)
    site.run(5)
    site.execute(StartPause(nodes=["fridge"], minutes=30, reason="Cleaning"))
    paths = "/ /nodes/fridge /compare /incidents /incidents/1 /record /settings /models /updates /devices /found"
    with served(site) as server:
        for path in paths.split():
            assert (path, call(server, path)[0], call(server, path, X_Requested_With="Vedette")[0]) == (path, 200, 200)


def change(site, rollout, what, stage):
    facts = {"sealed_settings": "", "build": None, "is_forced": False, "time": site.clock.wall}
    return Change(rollout=rollout, node="office", what=what, stage=stage, **facts)


def restart_with(site, *changes):
    site.stop()
    save_changes(site.state, Changes(changes=list(changes)))
    site.start().run(5, office=-20)


def test_a_failed_change_stays_on_the_page_and_raises_its_notice_whatever_follows_it(site):
    site.kinds = (*Site.kinds, NodeChanges)
    failed = change(site, "a", "Wi-Fi home", "failed")
    later = [change(site, f"b{period}", f"a period of {period} s", "done") for period in range(10, 15)]
    restart_with(site, failed, *later)
    site.run(120)
    site.context.rollouts.cancel([])  # which saves, and drops what is old
    [node] = updates.fleet(site.page).nodes
    assert [one.stage for one in node.changes] == ["failed", "done", "done", "done"]
    [notice] = site.incidents("device")
    assert (notice.closed, notice.evidence.text) == (None, "It tried Wi-Fi home, and went back")
    restart_with(site, failed, change(site, "c", "Wi-Fi home", "done"))
    site.run(5)
    assert site.incidents("device")[0].closed


def test_cancel_drops_the_one_change_that_it_names(site):
    restart_with(site, *(change(site, name, name, "waiting") for name in "abc"))
    updates.cancel(site.page, updates.CancelQuery(["office"], "b"))
    assert [one.stage for one in updates.fleet(site.page).nodes[0].changes] == ["waiting", "cancelled", "waiting"]
    with served(site) as server:
        assert re.findall(r'id="cancel-office-(\w)"', call(server, "/updates")[1]) == ["a", "c"]


@pytest.mark.parametrize("given", ["nodes=a,b", "nodes=a&nodes=b"])
def test_a_list_can_be_given_in_the_address(given):
    def asked(rest, shape):
        return query(Request({"type": "http", "query_string": f"{given}&{rest}".encode()}), shape)

    assert asked("period_s=12", updates.SettingsQuery) == updates.SettingsQuery(["a", "b"], 12)
    pause = asked("minutes=5&reason=a,b", StartPause)
    assert (list(pause.nodes), pause.reason) == (["a", "b"], "a,b")


@pytest.mark.parametrize(
    ("url", "origin", "is_secure"),
    [
        (None, "https://cold.example", True),
        ("https://cold.example", None, True),
        ("https://cold.example", "http://localhost", False),  # through a tunnel, beside the proxy
        (None, None, False),
    ],
)
def test_the_cookie_is_secure_behind_a_proxy_that_does_not_say_so(site, url, origin, is_secure):
    set_password(site.state.keys, "long-enough")
    headers = {"X-Requested-With": "Vedette"} | ({"Origin": origin} if origin else {})
    with served(site, url=url) as server:
        request = urllib.request.Request(f"{server.address}/login", b"password=long-enough", headers)
        with urllib.request.urlopen(request) as answer:
            assert ("Secure" in answer.headers["Set-Cookie"]) == is_secure
