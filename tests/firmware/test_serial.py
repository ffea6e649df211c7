import errno
import json
import os
import threading

import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st

from harness.gateway import RunningGateway
from harness.pipeline import Bench
from tests.support.node_site import ask_health, certificate, make_board, measured, stored_by, until
from vedette_firmware.console import INPUT_BUFFER_BYTES, Console, frame
from vedette_firmware.credentials import Credentials, read_credentials
from vedette_firmware.feeder import Feeder
from vedette_firmware.paced_console import PacedConsole
from vedette_gateway.daemon.components.serial_ports import SerialPorts
from vedette_gateway.intake.serial import Cable
from vedette_gateway.settings.schema import Serial, Settings


def test_a_node_on_usb_loses_nothing_to_unplugging_or_resets(tmp_path):
    gateway = RunningGateway(tmp_path, f'[[serial]]\nport = "{tmp_path}/board/tty"\nnode = "backend"\n')
    login = read_credentials(gateway.add_node("backend"))

    def numbers():
        return [round(one.values["lux"] * 1.2) for one in stored_by(gateway)]

    with gateway, make_board(tmp_path / "board", login, wifi=None, speed=100, bh1750="counting") as board:
        until(lambda: len(numbers()) > 2)
        board.unplug()
        n_before = len(measured(board))
        board.reset()
        until(lambda: len(measured(board)) > n_before + 12)
        board.plug()
        until(lambda: len(numbers()) > n_before + 15)
        found = numbers()
    assert found == list(range(1, len(found) + 1))
    assert "waiting for the port" in gateway.log
    assert gateway.status()["rejected"] == 0


@pytest.fixture
def board(tmp_path):
    login = Credentials(node="desk", password="secret", ca=certificate()[0], hosts=[])
    with make_board(tmp_path / "board", login, wifi=None, littlefs=False, speed=10) as running:
        ask_health(running)
        yield running


def replay(board, rows):
    """The values that come back."""
    readings = {}

    def gateway(payload):
        batch = json.loads(payload)
        batch = batch if isinstance(batch, list) else [batch]
        readings.update({one["seq"]: {name: one[name] for name in rows[0]} for one in batch})
        return [json.dumps({"boot": batch[0]["boot"], "seqs": [one["seq"] for one in batch]}).encode()]

    with Console(board.port) as console:
        Feeder(console, list(rows[0]), gateway).feed(enumerate(rows, 1_800_000_000_000))
    return list(readings.values())


def test_rows_longer_than_the_input_buffer_never_overrun_it(board):
    rows = [{f"channel_number_{n}": step + n + 0.123456789 for n in range(30)} for step in range(20)]
    n_before = board.n_overrun_bytes
    assert replay(board, rows) == rows
    assert board.n_overrun_bytes == n_before
    with Console(board.port) as console:  # the control
        console.send("unpaced", b"1" * 2 * INPUT_BUFFER_BYTES)
    until(lambda: board.n_overrun_bytes > n_before)


def test_a_digit_that_the_cable_changes_is_noticed_in_either_direction(board):
    board.garbles = {b",1115,": b",1915,", b":222.5": b":922.5"}
    rows = [{"lux": 111.5}, {"lux": 222.5}]
    assert replay(board, rows) == rows
    assert not board.garbles


def test_a_node_without_checksums_is_understood_and_gets_whole_lines():
    with Console("loop://") as console:
        console.port.write(b'\n{"topic":"t","payload":1}\n')
        assert [line.topic for line in console.receive()] == ["t"]
        PacedConsole(console).send("t", b"1" * 900)
        assert console.read_bytes() == frame("t", b"1" * 900)


def test_the_longest_confirmation_fits_the_input_buffer():
    ack = {"boot": 2**48 - 1, "seqs": [99_999_999] * 12, "now": 4_102_444_800_000}
    assert len(frame(f"vedette/{'n' * 32}/ack", json.dumps(ack, separators=",:").encode())) <= INPUT_BUFFER_BYTES


def test_a_port_that_the_service_may_not_open_is_a_problem_with_its_fix(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise serial.SerialException(errno.EACCES, "Permission denied")

    monkeypatch.setattr(serial, "serial_for_url", refuse)
    ports = Bench(tmp_path, Settings(serial=[Serial(port="/dev/ttyUSB0", node="desk")])).start(SerialPorts)
    try:
        assert "run `vedette service` again" in until(ports.status)["serial port"].problem
    finally:
        ports.workers.ask_to_stop()
        ports.workers.join()


def test_a_port_speaks_only_for_its_own_node(caplog):
    ours, theirs = os.openpty()
    heard, stop = [], threading.Event()
    worker = threading.Thread(
        target=Cable(os.ttyname(theirs), "backend", lambda *got: heard.append(got)).serve, args=[stop]
    )
    worker.start()
    try:
        topics = ["vedette/other/readings", "replay/readings", "vedette/backend/ack", "vedette/backend/readings"]
        lines = "".join(json.dumps({"topic": topic, "payload": {"lux": 1}}) + "\r\n" for topic in topics)
        until(lambda: heard or os.write(ours, lines.encode()) < 0)
    finally:
        stop.set()
        worker.join()
        os.close(ours)
        os.close(theirs)
    assert {(topic, payload) for topic, payload, _ in heard} == {("vedette/backend/readings", b'{"lux": 1}')}
    assert "the board there is 'other'" in caplog.text


@given(st.lists(st.binary(max_size=60), max_size=5), st.integers(1, 40))
def test_messages_are_found_among_noise_however_they_are_cut(noises, size):
    with Console("loop://") as console:
        message = b'\n{"topic":"t","payload":[1]}\n'
        stream, found = b"".join(noise + message for noise in noises), []
        for start in range(0, len(stream), size):
            console.port.write(stream[start : start + size])
            found += console.receive()
    assert [(line.topic, bytes(line.payload)) for line in found] == [("t", b"[1]")] * len(noises)
