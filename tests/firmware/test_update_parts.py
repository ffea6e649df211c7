"""The parts of an update by themselves: the flash under power cuts, the tokens, and the gateway's refusals."""

import json
import os
import random
from base64 import b64encode

import pytest
from cryptography.fernet import Fernet

from harness.pipeline import Bench
from tests.support.node_chip import on_chip
from tests.support.node_fleet import changed_application
from vedette_firmware import application
from vedette_firmware.console import frame
from vedette_firmware.credentials import Credentials, key_id, new_key
from vedette_firmware.flashing.filesystem import build_image
from vedette_firmware.settings import NodeSettings, Wifi, settings_files
from vedette_gateway.broker.node_keys import NodeKeys
from vedette_gateway.times import Clock
from vedette_gateway.updates.nodes.changes import changes_file
from vedette_gateway.updates.nodes.exchange import Exchange, pieces_of
from vedette_gateway.updates.nodes.request import NewSettings, set_command

LOGIN = Credentials(node="a", password="-", ca="-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----", hosts=[])


def test_a_power_cut_at_each_flash_operation_of_an_update(tmp_path):
    """With three files. VEDETTE_WHOLE=1 takes the whole application, which gives the figure in docs/over-the-air.md."""
    old, new = application.replaceable(application.own_bytecode()), changed_application()
    if not os.environ.get("VEDETTE_WHOLE"):
        old, new = ({name: files[name] for name in ("app.mpy", "links/cable.mpy", "version")} for files in (old, new))
    board = {f"app-a/{name}": content for name, content in old.items()} | settings_files(LOGIN, NodeSettings())
    (tmp_path / "flash.bin").write_bytes(build_image(board, 512 << 10))
    pieces = [(name, b64encode(data).decode()) for name, data in pieces_of(new)]
    update = {"pieces": pieces, "old": application.checksum(old), "new": application.checksum(new)}
    (tmp_path / "update.json").write_text(json.dumps(update))

    counts = json.loads(on_chip(tmp_path, "import power_cuts; power_cuts.run()"))
    print(counts)
    assert counts["old"] + counts["trial"] + counts["new"] == 2 * counts["operations"] > 200
    assert min(counts.values()) > 0


def test_the_nodes_tokens_are_those_of_the_library(tmp_path):
    rng, key = random.Random(1), new_key()
    messages = [rng.randbytes(size) for size in [*range(34), 384, 600]]
    tokens = [Fernet(key).encrypt(message).decode() for message in messages]
    code = (
        f"from updating.fernet import *\nkey = decode({key!r})\n"
        f"for token in {tokens!r}:\n    print(seal(key, unseal(key, token)).decode())"
    )
    assert [Fernet(key).decrypt(token) for token in on_chip(tmp_path, code).split()] == messages


def test_the_longest_orders_fit_a_nodes_packet_and_line():
    sent = []
    exchange = Exchange(Fernet(new_key()), sent.append, Clock())
    exchange._ticket = "f" * 24
    name, data = pieces_of({"sensors/" + "n" * 100: bytes(9999)})[0]
    exchange.order("write", "f" * 15, data, piece=999, file=name)
    wifi = {"ssid": '"' * 32, "password": '"' * 64}
    settings = {"period_s": 300, "wifi": wifi, "second_wifi": None, "main_probe": "f" * 12}
    exchange.order("try", "f" * 15, json.dumps(settings).encode(), checksum="f" * 64)
    assert max(len(frame(f"vedette/{'n' * 32}/ack", payload)) for payload in sent) < 1024


@pytest.mark.parametrize(
    ("has_key", "health", "words"),
    [
        (False, None, "vedette node key"),
        (True, {"version": "0.1.0"}, "flash it over USB once more"),
        (True, {"key_id": key_id("another")}, "flashed with another key"),
    ],
)
def test_a_node_that_cannot_take_orders_is_named_and_holds_up_no_other(tmp_path, has_key, health, words):
    bench = Bench(tmp_path)
    changes_file(bench.state).write_bytes(b'{"version": 1, "chan')  # which costs only what it held
    for node in ["old", "new"] if has_key else ["new"]:
        NodeKeys(bench.state.keys).set(node, new_key())
    bench.pipeline.edit_node("old").health = health
    command = set_command(bench.state, ["old", "new"], NewSettings(wifi=Wifi("home", "a long password")))
    assert not bench.execute(command).is_error
    assert not bench.execute(command).is_error  # as after a crash, before the request was taken away
    bench.context.rollouts.tick(())
    old, new = bench.context.rollouts.changes
    assert (old.stage, old.sealed_settings, new.stage) == ("unable", "", "waiting")
    assert words in old.reason


def test_a_change_that_is_refused_because_it_cannot_be_saved_is_not_sent(tmp_path):
    bench = Bench(tmp_path)
    NodeKeys(bench.state.keys).set("a", new_key())
    rollouts = bench.context.rollouts
    command = set_command(bench.state, ["a"], NewSettings(period_s=60))
    (tmp_path / "node-changes.json").mkdir()
    assert bench.execute(command).outcome == "refused"
    assert rollouts.changes == []


def test_a_node_that_comes_back_from_each_trial_with_no_word_of_it_is_given_up(tmp_path):
    """As one does whose flash is too full to note the failure."""
    bench, key, orders = Bench(tmp_path), new_key(), []
    NodeKeys(bench.state.keys).set("a", key)
    rollouts = bench.context.rollouts
    rollouts.publish = lambda _, payload: orders.append(Fernet(key).decrypt(json.loads(payload)["order"]))
    bench.execute(set_command(bench.state, ["a"], NewSettings(period_s=60)))
    idle = {"ticket": "t", "build": "b", "queued": 0, "confirmed": 1, "change": "", "is_on_trial": False}
    for _ in range(50):
        bench.clock.advance(100)
        rollouts.tick(())
        heads = [json.loads(order.split(b"\n")[0]) for order in orders]
        n_trials = sum(head["action"] == "try" for head in heads)
        answer = idle | {"echo": heads[-1]["echo"], "boot": n_trials, "failure": None, "n_pieces": 0}
        token = Fernet(key).encrypt(json.dumps(answer).encode()).decode()
        rollouts.hear("vedette/a/health", json.dumps({"answer": token}).encode())
    assert (rollouts.changes[0].stage, n_trials) == ("failed", 10)
