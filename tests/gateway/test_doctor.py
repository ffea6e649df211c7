"""The doctor finds what would keep the gateway from starting, or from using its broker."""

import os
import socket
import threading
from contextlib import suppress

import pytest

from harness.gateway import OpenBroker, RunningGateway, free_port, wait_for
from vedette_firmware.errors import FirmwareError
from vedette_gateway.broker.endpoint import Endpoint
from vedette_gateway.broker.trial import try_broker
from vedette_gateway.maintenance import doctor
from vedette_gateway.maintenance.findings import ok
from vedette_gateway.state import State

SOURCE = '[[sources]]\nformat = "esphome"\ndevice = "a"\nnode = "a"\n'


@pytest.fixture
def problems(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "_runtime", lambda: ok("not tried"))
    monkeypatch.setattr(doctor, "_models", lambda *_: None)
    monkeypatch.setattr(doctor, "_disk", lambda *_: None)
    state = State(tmp_path / "state").create()

    def examine(settings=None):
        if settings is not None:
            state.settings_file.write_text(f'{settings}\n[broker]\nlisten = "127.0.0.1:{free_port()}"')
        return {name: finding.text for name, finding in doctor.examine(state, None) if finding.level == "problem"}

    return examine


@pytest.mark.parametrize(
    ("settings", "part", "said"),
    [
        (SOURCE, "other broker", "set other_broker.url"),
        ("[home_assistant]", "other broker", "set other_broker.url"),
        ('[other_broker]\nurl = "house:1883"', "other broker", "mqtt://HOST:PORT"),
        ('[other_broker]\nurl = "mqtts://127.0.0.1"\nca_file = "absent.pem"', "other broker", "absent.pem"),
        ('[notify]\nurls = ["nothing://x"]', "notifications", "address 1"),
        ('[http]\nlisten = "8642"', "page", "HOST:PORT"),
        ('[http]\nlisten = "0.0.0.0:8642"', "page", "vedette password"),
        ('[http]\nkey_file = "key.pem"', "settings", "needs a `cert_file`"),
        ('[http]\ncert_file = "absent.pem"', "page", "absent.pem, which is not there"),
        ('[traffic]\ninterface = "absent0"', "traffic", "absent0"),
    ],
)
def test_settings_that_would_stop_the_start(problems, settings, part, said):
    found = problems(settings)
    assert list(found) == [part]
    assert said in found[part]


def test_a_taken_address_and_a_damaged_pairing(problems, tmp_path):
    (tmp_path / "state/keys/pairing.json").write_text("{")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert set(problems(f'[http]\nlisten = "127.0.0.1:{taken.getsockname()[1]}"')) == {"page", "pairing"}


@pytest.mark.parametrize("answer_to_5", [b"\x20\x02\x00\x01", b""], ids=["refuses", "hangs up"])
def test_a_broker_that_speaks_only_mqtt_3(answer_to_5):
    def serve():
        with suppress(OSError):
            while True:
                with server.accept()[0] as connection:
                    is_version_5 = b"MQTT\x05" in connection.recv(1000)
                    connection.sendall(answer_to_5 if is_version_5 else b"\x20\x02\x00\x00")
                    if not is_version_5:
                        packet_id = connection.recv(1000)[2:4]
                        connection.sendall(b"\x90\x04" + packet_id + b"\x00\x80")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        assert try_broker(Endpoint(*server.getsockname()), ["a", "b"]) == "it refused the subscription to b"
        server.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ("allow_anonymous true", None),
        ("allow_anonymous false", "refused the login"),
        ("allow_anonymous true\nmax_qos 0", "only QoS 0"),
    ],
)
def test_the_houses_broker_is_tried_too(problems, tmp_path, rules, said):
    with OpenBroker(tmp_path, rules) as broker:
        found = problems(f'{SOURCE}[other_broker]\nurl = "{broker.url}"')
    assert said in found["other broker"] if said else found == {}


def stand_in(tmp_path, monkeypatch, says):
    program = tmp_path / "mosquitto"
    program.write_text(f"#!/bin/sh\necho '{says}' >&2\nexit 3\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)


def test_a_mosquitto_that_cannot_read_its_configuration(problems, tmp_path, monkeypatch):
    def offline(name):
        raise FirmwareError("no network")

    assert problems("") == {}
    stand_in(tmp_path, monkeypatch, "Error: Unable to open config file mosquitto.conf.")
    assert problems() == {}  # another one works
    monkeypatch.setattr("vedette_gateway.broker.mosquitto.installed_programs", lambda name: [])
    monkeypatch.setattr("vedette_gateway.broker.mosquitto.fetch_program", offline)
    assert (
        f"If AppArmor confines it, allow it {tmp_path}/state/broker and {tmp_path}/state/keys" in problems()["broker"]
    )


def test_a_running_gateways_dying_broker_is_not_blamed_on_the_password(problems, tmp_path, monkeypatch):
    stand_in(tmp_path, monkeypatch, "Error: Out of memory.")
    gateway = RunningGateway(tmp_path).start(wait=False)
    try:
        wait_for(lambda: gateway.state.live().get("problems"))
        assert problems()["broker"].endswith("ended with status 3 (Error: Out of memory.)")
    finally:
        gateway.stop()
