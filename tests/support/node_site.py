"""A real Mosquitto with TLS and a minimal confirming subscriber, for tests of the firmware alone."""

import datetime
import json
import socket
import subprocess
import time

import paho.mqtt.client as mqtt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from vedette_firmware.application import compiled_application
from vedette_firmware.console import Console
from vedette_firmware.credentials import Credentials
from vedette_firmware.flashing.filesystem import build_image
from vedette_firmware.programs import find_program
from vedette_firmware.settings import NodeSettings, Wifi, settings_files
from vedette_firmware.simulator.board import SimulatedBoard
from vedette_firmware.simulator.world import World
from vedette_gateway.store import readings
from vedette_gateway.store.database import opened

WIFI = Wifi("simulated", "simulated")


def until(condition, seconds=90, explain=lambda: ""):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s: {explain()}"
        time.sleep(0.02)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def certificate(name="vedette-gateway", first_year=1999):
    """A self-signed certificate and its key, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    start, end = (datetime.datetime(year, 1, 1, tzinfo=datetime.UTC) for year in (first_year, 2099))
    built = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), start, end)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return built.public_bytes(pem).decode(), private.decode()


def make_board(directory, credentials, period_s=30, wifi=WIFI, littlefs=True, settings=None, **world):
    files = compiled_application() | settings_files(credentials, settings or NodeSettings(period_s=period_s, wifi=wifi))
    return SimulatedBoard(directory, build_image(files, 2 << 20) if littlefs else files, World(**world))


def measured(board):
    """The true time of each measurement of a `counting` light sensor, by its serial number."""
    log = board.directory / "light.log"
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return dict(tuple(map(int, line.split(","))) for line in lines)


def serial_number(reading):
    return round(float(reading["lux"]) * 1.2)


class Site:
    def __init__(self, directory, first_year=1999):
        self.directory = directory
        self.port, self.plain_port = free_port(), free_port()
        self.ca, key = certificate(first_year=first_year)
        self.readings, self.health, self.batches = {}, [], []
        self.answer = lambda ack: [json.dumps(ack)]
        directory.mkdir(exist_ok=True)
        (directory / "certificate.pem").write_text(self.ca)
        (directory / "key.pem").write_text(key)
        (directory / "mosquitto.conf").write_text(
            f"user root\nallow_anonymous true\nset_tcp_nodelay true\nlistener {self.plain_port} 127.0.0.1\n"
            f"listener {self.port} 127.0.0.1\ncertfile {directory}/certificate.pem\nkeyfile {directory}/key.pem\n"
        )

    def __enter__(self):
        command = [find_program("mosquitto"), "-c", self.directory / "mosquitto.conf"]
        self._broker = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        subscribed = []
        self._client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self._client.on_connect = lambda client, *_: client.subscribe("vedette/+/+")
        self._client.on_subscribe = lambda *_: subscribed.append(True)
        self._client.on_socket_open = lambda *given: given[2].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._client.on_message = self._receive
        self._client.reconnect_delay_set(0.05, 0.5)
        self._client.connect_async("127.0.0.1", self.plain_port)
        self._client.loop_start()
        until(lambda: subscribed)
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()
        self._broker.kill()
        self._broker.wait()

    def credentials(self, **changes):
        defaults = {"node": "closet", "password": "secret", "ca": self.ca, "hosts": ["127.0.0.1"], "port": self.port}
        return Credentials(**defaults | changes)

    def stored(self):
        return list(self.readings.values())

    def _receive(self, client, _, message):
        _, node, kind = message.topic.split("/")
        if kind == "health":
            self.health.append(json.loads(message.payload))
        if kind != "readings":
            return
        batch = json.loads(message.payload)
        batch = batch if isinstance(batch, list) else [batch]
        self.batches.append(batch)
        now = time.time_ns() // 1_000_000
        ack = {"boot": batch[0]["boot"], "seqs": [reading["seq"] for reading in batch], "now": now}
        for reading in batch:
            self.readings.setdefault((node, reading["boot"], reading["seq"]), reading | {"received": now})
        for answer in self.answer(ack):
            client.publish(f"vedette/{node}/ack", answer)


def ask_health(board):
    """What the node says on its console, once it has taken a reading."""
    with Console(board.port) as console:

        def answer():
            console.send("console/hello", b"null")
            reports = [json.loads(bytes(line.payload)) for line in console.receive() if line.topic.endswith("/health")]
            return next((report for report in reports if report["taken"]), None)

        return until(answer, explain=lambda: board.transcript[-1500:].decode())


def stored_by(gateway):
    with opened(gateway.state.database) as database:
        return [reading for _, page in readings.pages(database) for reading in page]
