"""Joining the Wi-Fi network, and finding the gateway on it."""

import asyncio
import socket

import network
from micropython import const

from modules import borrow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from shapes import Wifi

_TRIES = const(3)
_TRY_WAITS_MS = (500, 500, 1000, 2000, 2000, 2000)  # enough for a search and a handshake
_EXTRA_WAITS = const(6)  # of the last length, for a try that is still under way
# On many cheap ESP32-C3 boards, full power garbles what they send, and the access point does not answer.
_LOW_DBM = const(9)  # ESP-IDF takes this as 8.5
_FULL_DBM = const(20)
_NOT_ANSWERED = const(2)
_FAILURES_PER_NETWORK = const(5)
_FAILURES_PER_RESTART = const(75)  # about half an hour; a restart deafens the sniffer for a period
# Positions in a result of `scan`.
_SSID = const(0)
_BSSID = const(1)
_RSSI = const(3)
_QUERY = b"vedette?"
_ANSWER = b"vedette!"
_LISTEN_MS = const(250)
_LISTENS = const(4)
_MAX_ANSWERS = const(4)


class Station:
    """The board as a client of the access point."""

    def __init__(self, networks: "list[Wifi]") -> None:
        self._networks = networks
        self._wlan = network.WLAN(network.STA_IF)
        self._failures = 0

    def rssi(self) -> int | None:
        try:
            return self._wlan.status("rssi")
        except OSError:  # no access point has let it in
            return None

    def note_outcome(self, reached: bool) -> None:
        """A driver can believe itself connected for ever. After many failures, switch it off and on."""
        self._failures = 0 if reached else self._failures + 1
        if len(self._networks) > 1 and not reached and self._failures % _FAILURES_PER_NETWORK == 0:
            self._wlan.disconnect()  # an old router may still let it in, and lead nowhere
            self._networks.reverse()
        if self._failures == _FAILURES_PER_RESTART:
            self._failures = 0
            self._wlan.active(False)
            self._wlan.active(True)

    async def join(self) -> None:
        """Leaves the network that it joined first in the list."""
        if self._wlan.isconnected():
            return
        try:
            await self._join(self._networks[0])
        except OSError as error:
            if len(self._networks) == 1:
                raise
            try:
                await self._join(self._networks[1])
            except OSError as second_error:
                raise OSError(f"{error}; the other network: {second_error}")
            self._networks.reverse()

    async def _join(self, wifi: "Wifi") -> None:
        wlan = self._wlan
        wlan.active(True)
        wlan.disconnect()  # the driver refuses all that follows while it is still trying
        wlan.config(reconnects=0)  # while the driver retries by itself, it hides most reasons for a failure
        # Left to itself the driver takes the first access point that it finds. The last try does, for a hidden one.
        choices = self._strongest_first(wifi["ssid"].encode())[: _TRIES - 1] + [None] * _TRIES
        statuses: list[int | None] = []
        for bssid in choices[:_TRIES]:
            if wlan.config("txpower") <= _LOW_DBM:  # the last time may have been chance, and low power costs range
                wlan.config(txpower=_FULL_DBM)
            if await self._try(wifi, bssid):
                return
            if wlan.status() == _NOT_ANSWERED:
                wlan.config(txpower=_LOW_DBM)
                if await self._try(wifi, bssid):
                    return
            statuses.append(wlan.status() if self.rssi() is None else None)
        raise OSError(borrow("links.join_failures").explain(statuses))

    def _strongest_first(self, ssid: bytes) -> list[bytes]:
        """The network's access points. A scan blocks for about two seconds."""
        scanned: list[Any] = self._wlan.scan()
        heard = [(-found[_RSSI], found[_BSSID]) for found in scanned if found[_SSID] == ssid]
        return [bssid for _, bssid in sorted(heard)]

    async def _try(self, wifi: "Wifi", bssid: bytes | None) -> bool:
        """The status cannot end the wait early: until a try is over, it may be that of the one before."""
        wlan = self._wlan
        wlan.disconnect()
        wlan.connect(wifi["ssid"], wifi["password"], bssid=bssid)
        for wait_ms in _TRY_WAITS_MS:
            await asyncio.sleep_ms(wait_ms)
            if wlan.isconnected():
                return True
        for _ in range(_EXTRA_WAITS):
            is_under_way = wlan.status() == network.STAT_CONNECTING or self.rssi() is not None
            if wlan.isconnected() or not is_under_way:
                break
            await asyncio.sleep_ms(_TRY_WAITS_MS[-1])
        return wlan.isconnected()


def resolve(host: str, port: int) -> "Any":
    return socket.getaddrinfo(host, port, socket.AF_INET, socket.SOCK_STREAM)[0][-1]


async def discover(port: int) -> "list[Any]":
    """The addresses that answer a broadcast. Anyone can: TLS decides whom to trust."""
    addresses: list[Any] = []
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        udp.setblocking(False)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        udp.sendto(_QUERY, resolve("255.255.255.255", port))
        for _ in range(_LISTENS):
            await asyncio.sleep_ms(_LISTEN_MS)
            try:
                for _ in range(_MAX_ANSWERS):
                    answer, address = udp.recvfrom(len(_ANSWER))
                    if answer == _ANSWER and address not in addresses:
                        addresses.append(address)
            except OSError:
                pass  # nothing more yet
    finally:
        udp.close()
    return addresses[:_MAX_ANSWERS]
