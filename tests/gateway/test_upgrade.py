"""What the releases stored opens whole, and saved state that no longer fits is rebuilt."""

import json
import lzma
import shutil
from copy import deepcopy
from pathlib import Path

import msgspec
import pytest

from harness.gateway import RunningGateway, mistake, vedette, wait_for
from harness.pipeline import Bench
from harness.rooms import DAY, detect, overheat, plain_room, readings, starter
from vedette_gateway.commands.types import Mute
from vedette_gateway.detection import saved_state
from vedette_gateway.records.patterns import AttackPattern
from vedette_gateway.state import State
from vedette_gateway.store import incidents
from vedette_gateway.store.database import damage_marker, opened
from vedette_gateway.store.repair import repair
from vedette_gateway.updates.listing import describe_models
from vedette_gateway.updates.pairing import read_pairing
from vedette_gateway.wording.public import public

RELEASED = Path(__file__).parents[1] / "fixtures" / "0.1.0"
EXPORT = lzma.decompress((RELEASED / "export.csv.xz").read_bytes()).decode()
INCIDENTS = json.loads((RELEASED / "incidents.json").read_text("utf-8"))


@pytest.fixture
def released(tmp_path):
    return State(shutil.copytree(RELEASED / "state", tmp_path / "state"))


def assert_whole(state):
    assert vedette("export", "--state", state.path).stdout == EXPORT
    with opened(state.database) as database:
        stored = list(reversed(incidents.newest(database)))
    for old, new in zip(INCIDENTS, stored[: len(INCIDENTS)], strict=True):
        said = {"acknowledged": new.acknowledged, "normal": new.normal, "muted": bool(new.muted_until)}
        assert (public(new.incident) | said).items() >= old.items()
    assert not list(state.path.glob("*.needs-repair"))
    return stored


def test_a_released_folder_opens_whole_before_the_gateway_has_run(released):
    stored = assert_whole(released)
    assert [one.incident.source.type for one in stored] == ["node", "host", *["node"] * 4]
    assert stored[1].incident.pattern == AttackPattern("port scan", "192.168.7.66", is_outgoing=False)
    assert stored[0].incident.pattern.extreme == 29.6
    assert "4d965236c6c2" in vedette("model", "list", "--state", released.path).stdout
    assert read_pairing(RELEASED / "pairing.json").site == "bakery"


def test_the_gateway_takes_over_a_released_folder_and_no_node_learns_again(released, tmp_path, broker):
    settings = released.settings_file.read_text()
    with RunningGateway(tmp_path, settings, broker.url) as gateway:
        wait_for(lambda: not list(released.requests.iterdir()))
        assert gateway.status()["nodes"]["closet"]["state"] == "watching"
        assert gateway.run("node", "list").stdout == "milk\n"
    assert len(assert_whole(released)) == len(INCIDENTS)
    assert "damaged" not in gateway.log
    assert gateway.log.count("The starter has taken over from the room model 4d965236c6c2") == 1
    roles = {model["id"]: model["role"] for model in describe_models(released)["models"]}
    assert (roles["4d965236c6c2"], roles[starter().id]) == ("retired", "in use")
    assert "vedette retrain" in mistake(
        "model", "install", released.models / "4d965236c6c2.bundle", "--state", tmp_path
    )
    assert Bench(released.path, released.settings()).pipeline.nodes["closet"].hours_learned >= 96


def test_a_released_backup_is_restored(tmp_path):
    vedette("restore", RELEASED / "vedette.backup", "--state", tmp_path)
    assert_whole(State(tmp_path))
    assert State(tmp_path).settings().limits[0].above == 5


def test_a_released_store_that_is_damaged_is_repaired_in_its_own_format(released):
    with released.database.open("r+b") as file:
        file.write(bytes(100))
    damage_marker(released.database).touch()
    repair(released.database)
    assert assert_whole(released)[1].incident.source.type == "host"


@pytest.fixture
def shop(open_site):
    """As 0.2.0 left it. The chef's address had been refusing for the last eight minutes, and the wine is muted."""
    site, folder = open_site(), RELEASED.with_name("0.2.0")
    site.state.database.write_bytes(lzma.decompress((folder / "vedette.sqlite.xz").read_bytes()))
    site.write((folder / "vedette.toml").read_text())
    site.clock.wall = 1_775_867_100_000
    site.values = {"milk": 9, "fish": 9, "cake": 4, "wine": 4, "eggs": 4}
    return site


def told(messages):
    return sorted((one.to, line.split(": ")[0], "over" in line) for one in messages for line in one.body.split("\n"))


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_upgrade_sends_what_waited_and_nothing_again(shop, is_killed):
    shop.start()
    if is_killed:
        shop.kill().start()
    assert not shop.pipeline.checkpoint_is_due(), "nothing had to be learned again"
    assert told(shop.run(600)) == [
        ("chef", "A message that waits", False),
        ("chef", "cake", True),
        ("chef", "fish", False),
    ]
    assert told(shop.stop().start().run(2220)) == []
    assert told(shop.run(420)) == [("owner", "fish", False), ("owner", "milk", False)], "an hour after they opened"
    assert told(shop.run(3600, 30)) == [("chef", "wine", True), ("office", "wine", True)], "the mute has ended"
    assert any("eggs: notice" in one.title for one in shop.run(7 * 3600, 300))


def test_a_mute_leaves_no_all_clear_from_before_the_upgrade_standing(shop):
    """The eggs were said to be over, and the wine was not."""
    shop.start().run(60)
    shop.execute(Mute(1, hours=24))
    messages = shop.kill().start().run(600, eggs=9, wine=9)
    assert told(messages) == [("chef", "eggs", False), ("office", "eggs", False)]


def test_a_channel_that_came_only_in_a_pause_before_the_upgrade_is_exported(shop):
    assert vedette("export", "--state", shop.state.path).stdout.startswith("time,node,temperature,door\n")


CHANGES = {
    "other fields": lambda saved: saved["states"].update(fields=1),
    "longer states": lambda saved: saved["states"].update(content=saved["states"]["content"] + bytes(4)),
    "one series fewer": lambda saved: saved["feeds"].popitem(),
    "a field that is gone": lambda saved: saved["checks"].update(gone=1),
    "another version": lambda saved: saved.update(version=saved_state.VERSION + 1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_state_saved_by_another_version_gives_the_same_incidents(bench, change):
    found = readings(a=overheat(plain_room(7), 6 * DAY + 600, rise=15, minutes=120))[::5]
    expected = detect(deepcopy(found))
    bench.feed(found[: 6 * DAY // 5]).pipeline.checkpoint()
    [(content,)] = bench.database.execute("SELECT state FROM detectors")
    CHANGES[change](saved := msgspec.msgpack.decode(content))
    bench.database.execute("UPDATE detectors SET state = ?", (msgspec.msgpack.encode(saved),))
    bench.restart()
    assert not bench.pipeline.nodes["a"].learning
    assert expected
    assert bench.feed(found[6 * DAY // 5 :]).incidents() == expected


def test_an_open_alarm_carries_over_when_what_was_learned_is_rebuilt(bench):
    found = readings(a=overheat(plain_room(7), 6 * DAY, rise=15, minutes=600))[::5]
    [alarm] = bench.feed(found[:-250]).incidents()
    bench.pipeline.checkpoint()
    bench.database.execute("UPDATE detectors SET state = ?", (msgspec.msgpack.encode({"version": 2}),))
    bench.restart()
    assert [(one.key, one.closed) for one in bench.incidents()] == [(alarm.key, None)]
    assert [(one.key, one.ending) for one in bench.feed(found[-250:]).incidents() if one.closed] == [
        (alarm.key, "recovered")
    ]


def test_a_rebuild_leaves_out_where_a_node_stood_before_it_relearned(bench):
    found = readings(a=plain_room(7))[::5]
    bench.feed(found[:-100]).pipeline.relearn("a")
    bench.feed(found[-100:]).pipeline.checkpoint()
    bench.database.execute("DELETE FROM detectors")
    bench.restart()
    assert bench.pipeline.nodes["a"].learning
