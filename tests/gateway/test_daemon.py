"""The daemon as a process, with real brokers and clients."""

import json
import os
import resource
import signal
import socket
import ssl
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import paho.mqtt.client as mqtt
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from harness.gateway import Client, OpenBroker, RunningGateway, is_listening, mistake, reading, vedette, wait_for
from harness.pipeline import FakeClock
from harness.rooms import DAY, messages, overheat, plain_room, readings
from vedette_gateway.broker.accounts import password_line
from vedette_gateway.broker.certificates import ensure_certificates
from vedette_gateway.daemon.clock_trust import ClockTrust
from vedette_gateway.daemon.gateway import Gateway
from vedette_gateway.settings.schema import Broker, Http, Settings
from vedette_gateway.settings.source import SettingsSource
from vedette_gateway.state import State
from vedette_gateway.times import Clock
from vedette_models.errors import VedetteError


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    with RunningGateway(tmp_path_factory.mktemp("closed")) as gateway:
        yield gateway, gateway.add_node("a"), gateway.add_node("b")


def confirmed(client, node, seq):
    client.send(node, reading(seq))
    return client.receive()[1]["seqs"] == [seq]


def test_its_own_broker_takes_no_stranger(closed):
    gateway, a, _ = closed
    for login in ({"node": ""}, {"password": "guess"}, {"node": "vedette.owner"}):
        with Client(credentials=a, **login) as client:
            assert not client.connected
    with socket.create_connection(("127.0.0.1", gateway.port)) as plain:
        plain.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x3c\x00\x00")
        with suppress(ConnectionResetError):
            assert not plain.recv(1).startswith(b"\x20"), "a CONNACK without TLS"


def test_a_node_reaches_only_its_own_topics(closed):
    gateway, a, b = closed
    with Client(credentials=a) as mine, Client(credentials=b) as other:
        mine.subscribe("vedette/a/ack")
        other.subscribe("#")
        other.send("a", reading(900))
        other.publish("vedette/a/ack", {"boot": 7, "seqs": [901]})
        other.publish("vedette/b/ack", {"boot": 7, "seqs": [901]})
        assert confirmed(mine, "a", 1)
        assert confirmed(other, "b", 2)
        assert mine.inbox.empty()
        assert other.inbox.empty()
    assert [line.split(",")[1] for line in gateway.run("export").stdout.splitlines()[1:3]] == ["a", "b"]


def test_a_node_cannot_take_anothers_client_id(closed):
    gateway, a, b = closed
    with Client(credentials=a).subscribe("vedette/a/ack") as mine:
        for stolen in ("a", "vedette.owner", (gateway.state.keys / "client-id").read_text()):
            with Client(credentials=b, client_id=stolen):
                assert confirmed(mine, "a", 10)
    assert "connection was lost" not in gateway.log


def test_removing_a_node_locks_it_out_at_once(closed):
    gateway, *_ = closed
    with Client(credentials=(credentials := gateway.add_node("gone"))).subscribe("vedette/gone/ack") as client:
        assert confirmed(client, "gone", 1)
        gateway.run("node", "remove", "gone")
        wait_for(lambda: not client.connected, 10)
    with Client(credentials=credentials) as client:
        assert not client.connected
    assert gateway.status()["nodes"]["gone"]["state"] == "removed"
    assert gateway.run("node", "list").stdout.split() == ["a", "b"]


def test_nodes_can_find_and_verify_the_gateway_at_any_address(closed):
    gateway, a, _ = closed
    with socket.socket(type=socket.SOCK_DGRAM) as asking:
        asking.settimeout(20)
        asking.sendto(b"vedette?", ("127.0.0.1", gateway.port))
        assert asking.recv(99) == b"vedette!"
    context = ssl.create_default_context(cadata=json.loads(a.read_text())["ca"])
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with context.wrap_socket(
        socket.create_connection(("127.0.0.1", gateway.port)), server_hostname="vedette-gateway"
    ) as link:
        assert [link.getpeercert()[end][-8:-4] for end in ("notBefore", "notAfter")] == ["1999", "2099"]


def test_secrets_are_private_and_not_logged(closed):
    gateway, a, _ = closed
    secret = [
        a,
        gateway.state.keys,
        gateway.state.keys / "server.key",
        gateway.state.broker / "passwords",
        gateway.state.database,
    ]
    assert [path for path in secret if path.stat().st_mode & 0o077] == []
    assert json.loads(a.read_text())["password"] not in gateway.log + (gateway.state.broker / "passwords").read_text()


def test_a_second_gateway_on_the_same_state_is_refused(closed):
    assert "already running" in mistake("gateway", "--state", closed[0].state.path)


def test_a_killed_broker_is_restarted_and_a_killed_gateway_leaves_none(tmp_path):
    with RunningGateway(tmp_path) as gateway:
        credentials = gateway.add_node("a")
        (gateway.state.broker / "mosquitto.db").write_bytes(b"damaged" * 100)
        os.kill(int((gateway.state.broker / "pid").read_text()), signal.SIGKILL)
        wait_for(lambda: gateway.log.count("Connected to the broker") == 2)
        with Client(credentials=credentials).subscribe("vedette/a/ack") as client:
            assert confirmed(client, "a", 1)
        gateway.kill()
        wait_for(lambda: not is_listening(gateway.port))


def test_live_detection_equals_the_replay_of_its_export_across_a_kill(tmp_path, broker):
    batches = list(messages(readings(a=overheat(plain_room(6), 5 * DAY + 600))))
    with RunningGateway(tmp_path, broker=broker.url) as gateway, Client(broker.port) as client:
        for node, payload in batches[:-16]:
            client.send(node, payload)
        wait_for(lambda: gateway.status()["open_incidents"])
        gateway.kill()
        for node, payload in batches[-20:]:
            client.send(node, payload)
        gateway.start()
        wait_for(lambda: gateway.status()["scored"] == 6 * DAY)
        assert gateway.stop() == 0
    status = json.loads(gateway.run("status", "--json").stdout)
    assert [status[key] for key in ("readings", "scored", "rejected", "incidents", "open_incidents")] == [
        6 * DAY,
        6 * DAY,
        0,
        1,
        0,
    ]
    assert "not watching for" in gateway.log
    (tmp_path / "log.csv").write_text(gateway.run("export").stdout)
    vedette("replay", tmp_path / "log.csv", "--incidents", tmp_path / "out.jsonl")
    [replayed] = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert replayed["summary"] in gateway.log
    assert set(replayed) == {
        *["id", "node", "kind", "opened", "closed", "ending", "severity", "escalated", "peak", "channels", "summary"],
        "forecast",
    }


def test_messages_of_any_qos_and_with_properties_arrive(tmp_path, broker):
    properties = Properties(PacketTypes.PUBLISH)
    properties.ContentType = "application/json"
    with RunningGateway(tmp_path, broker=broker.url) as gateway:
        for seq, (qos, extra) in enumerate([(0, None), (1, None), (2, None), (0, properties), (1, properties)]):
            client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
            client.connect("127.0.0.1", broker.port)
            client.loop_start()
            client.publish("vedette/a/readings", json.dumps(reading(seq)), qos, properties=extra).wait_for_publish(30)
            wait_for(lambda seq=seq: gateway.status()["readings"] == seq + 1)
            client.disconnect()
        gateway.stop()
        gateway.start().stop()
    assert gateway.status()["repeated"] == 0, "the broker sent again what had been acknowledged"


def test_a_link_that_drops_just_after_the_login_is_made_again(tmp_path):
    broker = OpenBroker(tmp_path)
    with ExitStack() as stack:
        gateway = RunningGateway(tmp_path, broker=broker.url)
        with socket.create_server(("127.0.0.1", broker.port)) as impostor:
            impostor.settimeout(60)
            stack.callback(gateway.start(wait=False).stop)
            for answer in (
                b"\x20\x03\x00\x00\x00",
                b"\x20\x03\x00\x00\x00\x32\x7f\x00",
            ):  # the second stops in mid-packet
                with impostor.accept()[0] as link:
                    link.recv(999)
                    link.sendall(answer)
        stack.enter_context(broker)
        wait_for(lambda: "Connected to the broker" in gateway.log)
        stack.enter_context(Client(broker.port)).send("a", reading(1))
        wait_for(lambda: gateway.status()["readings"] == 1)


def test_commits_are_grouped_and_an_idle_gateway_writes_nothing(tmp_path, broker):
    with (
        RunningGateway(tmp_path, broker=broker.url) as gateway,
        Client(broker.port).subscribe("vedette/a/ack") as client,
    ):
        gateway.process.send_signal(signal.SIGSTOP)
        for seq in range(500):
            client.send("a", reading(seq))
        gateway.process.send_signal(signal.SIGCONT)
        confirmations = []
        while sum(confirmations) < 500:
            confirmations.append(len(client.receive()[1]["seqs"]))
        assert len(confirmations) < 25
        wait_for(lambda: gateway.state.live()["problems"] == {})

        def changed():
            return {path: path.stat().st_mtime_ns for path in gateway.state.path.iterdir() if path.stat().st_size}

        before = changed()
        time.sleep(3)
        assert changed() == before


def test_what_the_broker_drops_is_not_confirmed_so_it_is_sent_again(tmp_path):
    with (
        OpenBroker(tmp_path, "allow_anonymous true\nmax_queued_messages 10") as broker,
        RunningGateway(tmp_path, broker=broker.url) as gateway,
    ):
        gateway.stop()
        with Client(broker.port).subscribe("vedette/a/ack") as client:
            for seq in range(50):
                client.send("a", reading(seq))
            gateway.start()
            settled = client.receive()[1]["seqs"]
            assert len(settled) <= 10
            client.send("a", [reading(seq) for seq in range(50) if seq not in settled])
            wait_for(lambda: gateway.status()["readings"] == 50)


def test_a_full_disk_is_waited_out_and_plain_publishers_lose_nothing(tmp_path, broker):
    with (
        RunningGateway(tmp_path, broker=broker.url) as gateway,
        Client(broker.port).subscribe("vedette/a/ack") as client,
    ):
        resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
        client.send("a", reading(1))
        client.send("plain", {"lux": 5})
        wait_for(lambda: "store" in gateway.status()["problems"])
        assert (gateway.status()["readings"], client.inbox.empty()) == (0, True)
        resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert client.receive()[1]["seqs"] == [1]

        resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
        wait_for(lambda: not gateway.status()["problems"])
        client.send("plain", {"lux": 6})
        wait_for(lambda: "store" in gateway.status()["problems"])
        gateway.kill()
        gateway.start()
        wait_for(lambda: gateway.status()["readings"] == 3)


def test_it_starts_on_a_damaged_store_and_says_so(tmp_path, broker):
    with RunningGateway(tmp_path, broker=broker.url) as gateway, Client(broker.port) as client:
        client.send("a", [reading(seq) for seq in range(100)])
        wait_for(lambda: gateway.status()["readings"] == 100)
        gateway.stop()
        with gateway.state.database.open("r+b") as file:
            file.write(bytes(100))
        assert "repairs it" in mistake("status", "--state", gateway.state.path)
        assert "100 readings were saved" in gateway.start().log
        assert gateway.status()["readings"] == 100


def test_it_joins_a_broker_with_tls_and_a_password(tmp_path):
    keys = ensure_certificates(tmp_path / "keys").parent
    (keys / "passwords").write_text(password_line("me", "hunter2-secret"))
    with OpenBroker(
        tmp_path, f"certfile {keys}/server.pem\nkeyfile {keys}/server.key\npassword_file {keys}/passwords"
    ) as broker:
        address = f'[broker]\nurl = "mqtts://127.0.0.1:{broker.port}"\nusername = "me"\n'
        gateway = RunningGateway(tmp_path)
        for settings, said in (
            ('password = "hunter2-secret"', "certificate is not trusted"),
            (f'password = "hunter2-wrong"\nca_file = "{keys}/ca.pem"', "refused the login"),
            (f'password = "hunter2-secret"\nca_file = "{keys}/ca.pem"', "Connected to"),
        ):
            gateway.configure(address + settings)
            with ExitStack() as stack:
                stack.callback(gateway.start(wait=False).stop)
                wait_for(lambda said=said: said in gateway.log)
    assert "hunter2" not in gateway.log
    assert gateway.state.settings_file.stat().st_mode & 0o077 == 0


def test_backup_and_restore_keep_data_and_the_nodes_logins(tmp_path):
    with (
        RunningGateway(tmp_path) as old,
        Client(credentials=(credentials := old.add_node("a"))).subscribe("vedette/a/ack") as client,
    ):
        assert confirmed(client, "a", 1)
        old.run("backup", tmp_path / "backup")
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0
    assert "already holds" in mistake("restore", tmp_path / "backup", "--state", old.state.path)
    assert "overwritten" in mistake("backup", old.state.database, "--state", old.state.path)
    old.run("backup", tmp_path / "backup")
    (mine := tmp_path / "project" / "models" / "mine").parent.mkdir(parents=True)
    mine.write_text("mine")
    (old.state.models / "theirs").parent.mkdir(exist_ok=True)
    (old.state.models / "theirs").write_text("theirs")
    old.run("backup", tmp_path / "with-models")
    assert "overwritten" in mistake("restore", tmp_path / "with-models", "--state", tmp_path / "project")
    assert mine.read_text() == "mine"
    (tmp_path / "cut").write_bytes((tmp_path / "backup").read_bytes()[:-30])
    assert "damaged" in mistake("restore", tmp_path / "cut", "--state", tmp_path / "nothing")
    (tmp_path / "new").mkdir()
    new = RunningGateway(tmp_path / "new")
    new.state.settings_file.unlink()  # the backup brings its own
    new.run("restore", tmp_path / "backup")
    with new, Client(credentials=credentials).subscribe("vedette/a/ack") as client:
        assert confirmed(client, "a", 1)
        assert confirmed(client, "a", 2)
        assert new.status()["readings"] == 2


def test_a_moved_node_learns_again(tmp_path, broker):
    with RunningGateway(tmp_path, broker=broker.url) as gateway, Client(broker.port) as client:
        for node, payload in messages(readings(a=plain_room(6))[::5]):
            client.send(node, payload)
        wait_for(lambda: gateway.status()["nodes"].get("a", {}).get("state") == "watching")
        gateway.run("node", "relearn", "a")
        wait_for(lambda: gateway.status()["nodes"]["a"]["state"] == "learning")


def test_it_tells_systemd_and_loads_neither_torch_nor_pandas(tmp_path, broker):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, ExitStack() as stack:
        manager.bind(f"\0vedette-test-{os.getpid()}")
        manager.settimeout(60)
        gateway = RunningGateway(
            tmp_path, '[influx]\nurl = "http://127.0.0.1:1"\n[notify]\nurls = ["json://127.0.0.1:1"]', broker.url
        )
        stack.callback(gateway.start(env=os.environ | {"NOTIFY_SOCKET": f"@vedette-test-{os.getpid()}"}).stop)
        assert manager.recv(99).startswith(b"EXTEND_TIMEOUT")
        assert manager.recv(99).startswith(b"READY=1")
        assert manager.recv(99) == b"WATCHDOG=1"
        loaded = Path(f"/proc/{gateway.process.pid}/maps").read_text()
        assert [name for name in ("/torch/", "/pandas/", "/onnxruntime/") if name in loaded] == ["/onnxruntime/"]


def test_a_dead_thread_ends_the_gateway(tmp_path, broker):
    settings = Settings(broker=Broker(url=broker.url), http=Http(listen="127.0.0.1:0"))
    with ExitStack() as stack:
        gateway = Gateway(
            State(tmp_path / "state").create(), SettingsSource(tmp_path / "none", lambda _: settings), Clock(), stack
        )
        gateway.components[0].workers.start("doomed", lambda _: 1 / 0)
        with pytest.raises(VedetteError, match="the doomed thread died"):
            gateway.run(threading.Event())


def test_a_clock_that_boots_in_the_past_is_doubted_until_it_catches_up(tmp_path, monkeypatch):
    monkeypatch.setattr("vedette_gateway.daemon.clock_trust.TIMESYNC", tmp_path / "timesync")
    clock = FakeClock()
    assert ClockTrust(tmp_path, clock).check()
    clock.wall -= 14 * 86_400_000
    trust = ClockTrust(tmp_path, clock)
    assert not trust.check()
    clock.wall += 14 * 86_400_000
    assert trust.check()
    clock.wall -= 600_000
    assert not trust.check()
    (tmp_path / "timesync").mkdir()
    (tmp_path / "timesync/synchronized").touch()
    assert trust.check()
