"""An ESP32's `network`, and a `socket` that reaches nothing but this computer."""

import errno
import socket

import sim_heap
import sim_time
from sim_world import world

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STA_IF = 0
STAT_IDLE = 1000
STAT_CONNECTING = 1001
STAT_GOT_IP = 1010
STAT_NO_AP_FOUND = 201
STAT_WRONG_PASSWORD = 202
STAT_HANDSHAKE_TIMEOUT = 204
# ESP-IDF's reasons for a failure.
_AUTH_EXPIRE = 2
_HANDSHAKE_TIMEOUT = 15
_CONNECTION_FAIL = 205
_ALWAYS_SHOWN = (STAT_NO_AP_FOUND, STAT_WRONG_PASSWORD, 210, 211, 212)
_OUT_OF_REACH_DBM = -90
_SCAN_MS = 1500
_SEARCH_MS = 2400  # for which a try that fails keeps the driver busy


def _signals() -> list[int]:
    return [] if sim_time.timeline.lead_ms < 0 or not world()["ssid"] else world()["access_points"]


def _bssid(index: int) -> bytes:
    return b"\x02\0\0\0\0" + bytes((index,))


class _Station:
    PM_NONE = 0

    def __init__(self) -> None:
        self._login: tuple[str, str, bytes | None] | None = None
        self._retries = True
        self._txpower = 19.5
        self._pm = 1
        self._busy_until_ms = 0
        self._n_tries = 0
        self._reason = 0  # of the last failure; only an address clears it
        self._rssi: int | None = None

    def active(self, on: bool) -> None:
        sim_heap.has_wifi = True
        if not on:
            self.disconnect()

    def config(
        self, name: str = "", pm: int | None = None, reconnects: int | None = None, txpower: float = 0
    ) -> float | None:
        if name:
            return {"pm": self._pm, "txpower": self._txpower}[name]
        if pm is not None:
            self._pm = pm
        if reconnects is not None:
            self._retries = reconnects != 0
        if txpower:
            self._txpower = 8.5 if 8.5 <= txpower < 11 else txpower  # one of ESP-IDF's steps
        if self._login and self._rssi is None and sim_time.true_ms() < self._busy_until_ms:
            raise OSError("Wifi Internal State Error")  # whatever is set, MicroPython then writes the login again
        return None

    def scan(self) -> list[tuple[bytes, bytes, int, int, int, bool]]:
        sim_time.sleep_ms(_SCAN_MS)
        found = [(b"next door", _bssid(99), 1, -30, 3, False)]
        for index, rssi in enumerate(_signals()):
            name = b"" if world()["is_hidden"] else world()["ssid"].encode()
            found.append((name, _bssid(index), 6, rssi, 3, False))
        return found

    def connect(self, ssid: str, password: str, bssid: bytes | None = None) -> None:
        self._login = (ssid, password, bssid)
        self._busy_until_ms = sim_time.true_ms() + _SEARCH_MS
        self._try(ssid, password, bssid)

    def disconnect(self) -> None:
        self._login = None
        self._rssi = None

    def isconnected(self) -> bool:
        if self._login and self._rssi is None and self._retries:
            self._try(*self._login)
        if self._login and self._rssi is not None and self._login[0] != world()["ssid"]:
            self._rssi = None
            self._reason = STAT_NO_AP_FOUND
        return self._rssi is not None and world()["has_dhcp"]

    def status(self, name: str | None = None) -> int:
        if name == "rssi":
            if self._rssi is None:
                raise OSError("Wifi Not Connected")
            return self._rssi
        if self.isconnected():
            return STAT_GOT_IP
        reason = STAT_WRONG_PASSWORD if self._reason == _CONNECTION_FAIL else self._reason
        is_trying = self._login and (self._retries or self._rssi is not None)
        if is_trying and reason not in _ALWAYS_SHOWN:
            return STAT_CONNECTING
        return reason or STAT_IDLE

    def _try(self, ssid: str, password: str, bssid: bytes | None) -> None:
        signals = [rssi for index, rssi in enumerate(_signals()) if bssid in (None, _bssid(index))]
        if not signals or ssid != world()["ssid"]:
            self._reason = STAT_NO_AP_FOUND
            return
        failures = world()["wifi_failures"] or [0]
        failure = failures[self._n_tries % len(failures)]
        self._n_tries += 1
        if failure:
            self._reason = failure
        elif self._txpower > world()["garbles_above_dbm"]:
            self._reason = _AUTH_EXPIRE
        elif signals[0] <= _OUT_OF_REACH_DBM:
            self._reason = _CONNECTION_FAIL
        elif password != world()["password"]:
            self._reason = _HANDSHAKE_TIMEOUT
        else:
            self._rssi = signals[0]
            if world()["has_dhcp"]:
                self._reason = 0


_station = _Station()


def WLAN(interface: int) -> _Station:  # noqa: N802
    return _station


class Sockets:
    """Broadcasts go to the loopback address, and no other host exists."""

    def __getattr__(self, name: str) -> "Any":
        return getattr(socket, name)

    def getaddrinfo(self, host: str, port: int, family: int, kind: int) -> "Any":
        if host not in ("127.0.0.1", "localhost", "255.255.255.255") or sim_heap.is_starved():
            raise OSError(errno.EHOSTUNREACH)
        return socket.getaddrinfo("127.0.0.1", port, family, kind)
