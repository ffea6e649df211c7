"""`vedette flash` with real esptool against the mock bootloader. What it writes is booted under real MicroPython."""

import errno
import json
import os
import subprocess
import sys
import termios
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
import serial
import serial.rfc2217
from esptool.bin_image import ESP32FirmwareImage, ImageSegment
from littlefs import LittleFS, UserContext
from typer.testing import CliRunner

from harness.gateway import RunningGateway, mistake
from tests.support.node_site import ask_health, measured, stored_by, until
from tests.support.node_usb import FILES, PLAIN_LAYOUT, UsbBoard, firmware_image
from vedette_firmware import console
from vedette_firmware.application import compiled_application
from vedette_firmware.credentials import read_credentials
from vedette_firmware.errors import FirmwareError
from vedette_firmware.flashing import bootloader, layout, ports, repl, versions
from vedette_firmware.flashing.chips import CHIPS
from vedette_firmware.flashing.choices import Choices, earlier_settings
from vedette_firmware.flashing.filesystem import build_image
from vedette_firmware.settings import NodeSettings, Pins, Wifi, settings_files
from vedette_gateway.cli.flash import app

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:serial.rfc2217")

FAST = {"speed": 20, "bh1750": "counting"}


@pytest.fixture(autouse=True)
def _in_a_folder_with_an_image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VEDETTE_WIFI_PASSWORD", "simulated")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1] / "support" / "quick_rfc2217"))
    monkeypatch.setattr(serial.rfc2217, "time", SimpleNamespace(sleep=lambda seconds: time.sleep(seconds / 200)))
    (tmp_path / "micropython.bin").write_bytes(firmware_image())


@pytest.fixture
def login(site, tmp_path):
    (tmp_path / "closet.node.json").write_bytes(msgspec.json.encode(site.credentials()))
    return site.credentials()


@pytest.fixture
def silent_console(monkeypatch):
    """For boards that will never answer, so that waiting for them is short."""
    monkeypatch.setattr(repl, "_WAKE_S", 0.1)


def flash(board, *arguments, node="closet"):
    return CliRunner().invoke(app, ["--port", board.port, "--node", node, *arguments], catch_exceptions=False).output


def refusal(board, *arguments, **options):
    with pytest.raises(FirmwareError) as raised:
        flash(board, *arguments, **options)
    return str(raised.value)


def preload(board, files):
    board.flash.data[0x1000:0x11000] = firmware_image()
    board.flash.data[FILES] = build_image(files, 2 << 20)
    board.start()


def preload_node(board, login, **settings):
    chosen = NodeSettings(wifi=Wifi("simulated", "simulated"), **settings)
    preload(board, compiled_application() | settings_files(login, chosen))


def settings_on(board):
    board.halt()
    volume = LittleFS(UserContext(buffer=board.flash.data[FILES]), block_size=4096, block_count=512)
    with volume.open("settings.json") as file:
        return json.load(file)


def test_from_a_blank_board_to_a_stored_reading_and_on_to_a_replacement(tmp_path, silent_console):
    with RunningGateway(tmp_path) as gateway:
        gateway.add_node("closet")
        for n_boards in (1, 2):
            with UsbBoard(tmp_path / f"board-{n_boards}", **FAST) as board:
                output = flash(board, "--image", "micropython.bin", "--wifi", "simulated")
                assert bytes(board.flash.data[0x1000:0x11000]) == firmware_image()
            assert "ESP32 with 4 MB" in output
            assert "the gateway has confirmed a reading" in output
            assert "simulated" not in output
            assert len({one.boot for one in stored_by(gateway) if one.seq == 0}) == n_boards


def test_a_board_without_micropython_is_not_written_to(tmp_path, login, silent_console):
    with UsbBoard(tmp_path / "board", "esp32c3") as board:
        assert "micropython.org/download/ESP32_GENERIC_C3/" in refusal(board, "--serial")
        assert set(board.flash.data) == {0xFF}


def test_reflashing_keeps_unsent_readings_and_settings_even_if_the_first_try_fails(site, tmp_path, login, monkeypatch):
    with UsbBoard(tmp_path / "board", ssid=None, speed=3000, bh1750="counting") as board:
        preload_node(board, login, period_s=20, pins=Pins(dht22=None))
        until(lambda: len(measured(board.node)) > 500)
        board.node.change(speed=20)
        board.fails_writes = True
        assert "unsent readings are safe in" in refusal(board)
        assert len(list(tmp_path.glob("closet.*.unsent"))) == 1
        assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("closet.*.unfinished")] == [0o600]

        n_measured = len((tmp_path / "board" / "light.log").read_text().splitlines())
        board.fails_writes, board.world = False, msgspec.structs.replace(board.world, ssid="simulated")
        with monkeypatch.context() as blank:
            blank.setattr(repl, "_WAKE_S", 0.1)
            flash(board, "--image", "micropython.bin", "--wait", "0")
        assert "The node works" in flash(board, "--sw420", "none")
        until(lambda: {round(one["lux"] * 1.2) for one in site.stored()} > set(range(1, n_measured + 1)))
        settings = settings_on(board)
    assert (settings["period_s"], settings["wifi"]["ssid"], settings["pins"]["sw420"]) == (20, "simulated", None)
    assert settings["pins"]["dht22"] is None
    assert not [*tmp_path.glob("*.unsent"), *tmp_path.glob("*.unfinished")]


def test_another_nodes_readings_are_given_up_only_with_discard(site, tmp_path, login):
    with UsbBoard(tmp_path / "board", ssid=None, **FAST) as board:
        preload_node(board, msgspec.structs.replace(login, node="attic"))
        until(lambda: measured(board.node))
        assert "unsent readings of attic" in refusal(board)
        assert "it takes readings" in flash(board, "--discard", "--serial")
        assert settings_on(board)["node"] == "closet"


@pytest.mark.parametrize("trouble", ["refusal", "stub", "interrupt"])
def test_a_node_that_was_not_flashed_is_started_again(tmp_path, login, monkeypatch, trouble):
    with UsbBoard(tmp_path / "board", **FAST) as board:
        preload_node(board, login)
        if trouble == "refusal":
            assert "use one of GPIO" in refusal(board, "--dht22", "6")
        elif trouble == "stub":
            board.fails_stub = True
            assert "esptool failed" in refusal(board)
        else:
            monkeypatch.setattr(bootloader.Bootloader, "connect", lambda *_: sys.exit("Ctrl-C"))
            flash(board)
        assert (board.state, board.n_starts) == ("running", 2)
        assert ask_health(board.node)["sensors"]


def test_esptools_own_reset_would_leave_the_board_in_its_bootloader(tmp_path):
    """The control for the reset circuit: opening the port asserts DTR, and then RTS moves nothing."""
    with UsbBoard(tmp_path / "board") as board:
        board.start(in_bootloader=True)
        resets = ["--before", "no-reset", "--after", "hard-reset"]
        command = [sys.executable, "-m", "esptool", "--port", board.port, *resets, "--no-stub", "read-mac"]
        assert "Hard resetting" in subprocess.run(command, capture_output=True, text=True).stdout
        assert board.state == "bootloader"


def test_a_misread_partition_table_is_read_again_or_named(tmp_path, login):
    start = firmware_image()[0x7000:0x7040]
    with UsbBoard(tmp_path / "board", **FAST) as board:
        preload(board, {"boot.py": b""})
        board.misreads = iter([start[:5] + b"\1" + start[6:]] * 2)
        assert "partition table is damaged or was misread" in refusal(board, "--serial")
        board.misreads = iter([bytes([number]) * 64 for number in range(5)])
        assert "reads differently each time" in refusal(board, "--serial")
        board.misreads = iter([bytes(64)])
        assert "Written and verified" in flash(board, "--serial", "--sniff-channel", "13", "--wait", "0")
        assert settings_on(board)["sniff_channel"] == 13


def test_a_board_that_cannot_be_asked_is_not_erased(tmp_path, login, silent_console):
    with UsbBoard(tmp_path / "board") as board:
        board.starts = False
        preload(board, {"queue/0": b"readings"})
        before = bytes(board.flash.data)
        assert "--discard" in refusal(board, "--serial")
        assert board.flash.data == before


def test_another_programs_files_are_not_erased(tmp_path, login):
    with UsbBoard(tmp_path / "board") as board:
        preload(board, {"main.py": b"", "thesis.txt": b"the only copy"})
        assert "thesis.txt" in refusal(board, "--serial")


def test_a_board_with_stock_micropython_needs_no_image(tmp_path, login):
    with UsbBoard(tmp_path / "board", **FAST) as board:
        preload(board, {"boot.py": b""})
        assert "it takes readings, with BH1750, DHT22, SW420" in flash(board, "--serial", "--period", "2")


def test_what_is_fitted_is_found_and_a_file_with_no_key_gets_one(tmp_path, login):
    fitted = {"dht22": "absent", "sw420": "absent", "probes": {"0316a2794bff": -18.5, "80000028c1d0": 4}}
    fitted["probe_faults"] = {"0316a2794bff": "every_other_crc"}
    with UsbBoard(tmp_path / "board", **FAST | fitted) as board:
        preload(board, {"boot.py": b""})
        said = flash(board, "--serial", "--door", "32")
        settings = settings_on(board)
    assert "with BH1750, DOOR, DS18B20 and" in said
    for line in ("temperature (probe_0316a2794bff): -18.5 °C", "probe_80000028c1d0: 4.0 °C", "door: open", "node key"):
        assert line in said
    keyed = read_credentials(tmp_path / "closet.node.json")
    assert keyed == msgspec.structs.replace(login, key=settings["key"])
    assert (tmp_path / "closet.node.json").stat().st_mode & 0o777 == 0o600


def test_flashing_again_forgets_no_sensor_unless_told_to():
    pins = {"dht22": 4, "sda": 6, "scl": 7, "sw420": 10}
    released = earlier_settings(json.dumps({"format": 1, "node": "closet", "pins": pins}).encode())
    settings = Choices(str, str).settle(CHIPS["ESP32-C3"], released)
    assert (settings.sensors, settings.pins.ds18b20) == (("dht22", "bh1750", "sw420"), None)
    settings = Choices(str, str, pins={"sw420": 5}, without=["bh1750"]).settle(CHIPS["ESP32-C3"], released)
    assert (settings.sensors, settings.pins.ds18b20) == (("dht22", "sw420"), 10)
    with pytest.raises(FirmwareError, match="Only one of DHT22 and a probe"):
        Choices(str, str, main_probe="0316a2794bff").settle(CHIPS["ESP32-C3"], settings)


def test_what_failed_is_named(tmp_path, login, silent_console):
    with UsbBoard(tmp_path / "board", password="another one", speed=50) as board:
        said = refusal(board, "--image", "micropython.bin", "--wifi", "simulated", "--dht22", "GPIO18")
    assert "Wi-Fi: wrong password" in said
    assert "DHT22: no answer (data on GPIO 18" in said
    assert "BH1750" not in said


def test_the_filesystem_fills_the_flash_unless_the_table_lists_it():
    def table(partitions):
        return firmware_image(partitions)[0x7000:0x7200]

    assert layout.filesystem(table(PLAIN_LAYOUT), 8 << 20) == (0x200000, 6 << 20)
    assert layout.filesystem(table([*PLAIN_LAYOUT, ("vfs", 0x200000, 2 << 20)]), 8 << 20) == (0x200000, 2 << 20)
    with pytest.raises(FirmwareError, match="4 MB or more"):
        layout.filesystem(table(PLAIN_LAYOUT), 2 << 20)
    with pytest.raises(FirmwareError, match="only 512 KB of the flash for files; write a plain MicroPython"):
        layout.filesystem(table([*PLAIN_LAYOUT, ("data", 0x200000, 0x180000)]), 4 << 20)
    for misread in (b"", b"\xff" * 512, bytes(512), table(PLAIN_LAYOUT)[:64].ljust(512, b"\xff")):
        with pytest.raises(FirmwareError, match="damaged or was misread"):
            layout.filesystem(misread, 4 << 20)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (firmware_image(chip_id=9, address=0), "is for an ESP32-S3"),
        (firmware_image()[:0x4000], "not a whole firmware image"),
        (firmware_image()[:0x7020], "not a whole firmware image"),
        (b"<!doctype html>", "not a whole firmware image"),
        (b"", "not a whole firmware image"),
    ],
    ids=["other chip", "cut short", "cut in its table", "web page", "empty"],
)
def test_a_wrong_image_is_refused(tmp_path, content, words):
    (tmp_path / "wrong.bin").write_bytes(content)
    with pytest.raises(FirmwareError, match=words):
        layout.read_image(tmp_path / "wrong.bin", CHIPS["ESP32"])


def test_an_application_as_esptool_packs_it_is_whole_only_up_to_its_last_segment(tmp_path):
    application = ESP32FirmwareImage()
    application.segments = [ImageSegment(at, bytes(size)) for at, size in ((0x3FFB0000, 4000), (0x40080000, 9000))]
    for segment in application.segments:
        segment.name = ""
    application.save(str(tmp_path / "application.bin"))
    whole = firmware_image()[:0xF000] + (tmp_path / "application.bin").read_bytes()
    (tmp_path / "whole.bin").write_bytes(whole)
    assert layout.read_image(tmp_path / "whole.bin", CHIPS["ESP32"])[0] == whole
    for n_missing in (100, 9060, 12_000):
        (tmp_path / "cut.bin").write_bytes(whole[:-n_missing])
        with pytest.raises(FirmwareError, match="not a whole"):
            layout.read_image(tmp_path / "cut.bin", CHIPS["ESP32"])


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        ({"pins": {"dht22": 6}}, "use one of GPIO 4, 13"),
        ({"pins": {"sw420": 4}}, "both on GPIO 4"),
        ({"pins": {"sda": 16}}, "PSRAM"),
        ({"pins": {"scl": 17}}, "PSRAM"),
        ({"pins": {"sda": None}}, "needs both"),
        ({"ssid": "x" * 33}, "1 to 32 bytes"),
        ({"ssid": "home"}, "8 to 64"),
    ],
)
def test_settings_that_cannot_work_are_refused(chosen, words):
    with pytest.raises(FirmwareError, match=words):
        Choices(str, lambda _: "short", **chosen).settle(CHIPS["ESP32"], None)


def test_a_board_keeps_a_psram_pin_that_it_was_flashed_with():
    earlier = NodeSettings(pins=Pins(dht22=16))
    assert Choices(str, str).settle(CHIPS["ESP32"], earlier).pins == earlier.pins
    with pytest.raises(FirmwareError, match="PSRAM"):
        Choices(str, str, pins={"sw420": 17}).settle(CHIPS["ESP32"], earlier)


@pytest.mark.parametrize(
    ("text", "version"),
    [
        (b"3.4.0; MicroPython v1.29.0 on 2026-08-24", (1, 29)),
        (b"MicroPython v1.30.0-preview.12.gabcdef on", (1, 30)),
        (b"MicroPython 8deecec6c9-dirty on 2026-05-11\0MicroPython-1.28.0-xtensa-IDFv5.5.1", (1, 28)),
        (b"Welcome to MicroPython!", None),
    ],
)
def test_an_images_version_is_found_and_an_untested_one_is_mentioned(text, version):
    assert versions.version_in(firmware_image() + text) == version
    assert (versions.caution(version) is None) == (version in ((1, 28), (1, 29)))


class NativeUsb:
    """A chip's own USB between esptool and the board: it has another name after each reset, and BOOT is a button."""

    def __init__(self, board, monkeypatch):
        self.n_resets, self.n_entries, self.is_in_bootloader = 0, 0, False
        self._board, self._url = board, board.port
        self._run, self._open = subprocess.run, serial.serial_for_url
        monkeypatch.setattr(ports, "comports", self._list)
        monkeypatch.setattr(bootloader.subprocess, "run", self._esptool)
        monkeypatch.setattr(console.serial, "serial_for_url", self._console)

    @property
    def port(self):
        return f"ttyACM{self.n_resets + 1}"

    def _list(self):
        neighbour = SimpleNamespace(device="ttyACM0", vid=0x303A, location="1-1:1.0")
        return [neighbour, SimpleNamespace(device=self.port, vid=0x303A, location=f"1-2:1.{self.n_resets}")]

    def _console(self, name, *arguments, **options):
        if name != self.port or self.is_in_bootloader:
            raise serial.SerialException(errno.ENOENT, "gone")
        return self._open(self._url, *arguments, **options | {"write_timeout": None})

    def _esptool(self, command, **options):
        name, before, after = (command[command.index(option) + 1] for option in ("--port", "--before", "--after"))
        if name == self.port and before != "no-reset" and not self.is_in_bootloader:
            self.is_in_bootloader = True
            self.n_entries += 1
            self.n_resets += 1
        if name != self.port or not self.is_in_bootloader:
            return subprocess.CompletedProcess(command, 2, "", "A fatal error occurred: the port has gone")
        done = self._run([self._url if part == name else part for part in command], **options)
        if after != "no-reset":
            self.n_resets += 1
            self.is_in_bootloader = after != "watchdog-reset"
            self._board.start(self.is_in_bootloader)
        return done


def test_native_usb_is_followed_through_its_names_and_the_bootloader_is_entered_once(
    tmp_path, login, silent_console, monkeypatch
):
    (tmp_path / "old.bin").write_bytes(firmware_image(chip_id=5, address=0) + b"MicroPython v1.24.1 on 2024-11-29")
    (tmp_path / "new.bin").write_bytes(firmware_image(chip_id=5, address=0) + b"MicroPython v1.29.0 on 2026-08-24")
    no_sensors = [word for name in ("dht22", "sda", "scl", "sw420") for word in (f"--{name}", "none")]
    with UsbBoard(tmp_path / "board", "esp32c3", **FAST) as board:
        usb = NativeUsb(board, monkeypatch)
        assert "MicroPython 1.24, which is too old" in refusal(usb, "--image", "old.bin", "--serial")
        assert set(board.flash.data) == {0xFF}
        assert (usb.n_entries, usb.is_in_bootloader) == (1, False)
        assert "it takes readings" in flash(usb, "--image", "new.bin", "--serial", *no_sensors)
        assert (usb.n_entries, usb.n_resets) == (2, 4)


@pytest.mark.parametrize("habit", ["blocks", "drops"])
def test_a_blank_chips_port_means_only_that_no_micropython_answers(monkeypatch, habit):
    monkeypatch.setattr(repl, "_WAKE_S", 0.5)
    monkeypatch.setattr(console, "_WRITE_TIMEOUT_S", 0.1)
    ours, theirs = os.openpty()
    Path("tty").symlink_to(os.ttyname(theirs))

    def drop():
        os.read(ours, 1)
        Path("tty").unlink()
        os.close(ours)

    if habit == "drops":
        threading.Thread(target=drop, daemon=True).start()
    else:
        termios.tcflow(theirs, termios.TCOOFF)
    assert repl.inspect(ports.BoardPort("tty"), queue_of=None, say=print) is None
    assert os.path.lexists("tty") == (habit == "blocks")
    os.close(theirs)
    if habit == "blocks":
        os.close(ours)


@pytest.mark.parametrize(
    ("number", "advice"), [(errno.EACCES, "dialout"), (errno.EBUSY, "Stop any gateway"), (errno.ENOENT, "plugged in")]
)
def test_a_port_that_cannot_be_opened_gets_the_advice_that_fits(monkeypatch, number, advice):
    def refuse(*_, **__):
        raise serial.SerialException(number, os.strerror(number))

    monkeypatch.setattr(console.serial, "serial_for_url", refuse)
    with pytest.raises(FirmwareError, match=advice) as raised:
        repl.inspect(ports.BoardPort("tty"), queue_of=None, say=print)
    assert ("dialout" in str(raised.value)) == (number == errno.EACCES)


def test_the_one_board_on_usb_is_found(monkeypatch):
    plugged = [SimpleNamespace(device="COM1", vid=None, description="built in")]
    monkeypatch.setattr(ports, "comports", lambda: plugged)
    with pytest.raises(FirmwareError, match="No board"):
        ports.find_port()
    plugged.append(SimpleNamespace(device="COM5", vid=0x10C4, description="CP2102"))
    assert ports.find_port() == "COM5"
    plugged.append(SimpleNamespace(device="COM7", vid=0x303A, description="JTAG"))
    with pytest.raises(FirmwareError, match=r"COM5.*COM7"):
        ports.find_port()


def test_mistakes_are_one_line(tmp_path, login):
    assert "vedette node add" in mistake("flash", "--node", "cellar")
    assert "Cannot use" in mistake("flash", "--node", "closet", "--port", tmp_path / "no-such-port")


@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b"[]", b'{"format": 2}', b'{"format": 1, "node": "a/b"}'])
def test_a_damaged_node_file_is_refused(tmp_path, content):
    (tmp_path / "bad.node.json").write_bytes(content)
    with pytest.raises(FirmwareError, match=r"bad\.node\.json"):
        read_credentials(tmp_path / "bad.node.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_node_file_may_come_through_windows(tmp_path, login, encoding):
    text = json.dumps(msgspec.to_builtins(login), indent=2).replace("\n", "\r\n")
    (tmp_path / "copy.node.json").write_bytes(text.encode(encoding))
    assert read_credentials(tmp_path / "copy.node.json") == login


def test_flashing_imports_nothing_that_windows_lacks():
    # pyserial picks its backend by system, so it is loaded before the Unix modules are taken away.
    code = (
        "import sys, serial.tools.list_ports\n"
        "sys.modules.update(dict.fromkeys(['fcntl', 'termios', 'tty', 'pty', 'pwd', 'grp', 'resource']))\n"
        "import vedette_gateway.cli.main, vedette_gateway.cli.flash\n"
        "from vedette_firmware.flashing import first_reading, ports, procedure"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == ""
