"""Connects to the broker: Wi-Fi, an address, TLS and the login. It is in memory only until that has worked."""

import asyncio
import errno
import select
import socket

import tls
from micropython import const

import heap
from links.login import Refused, log_in, subscribe
from links.mqtt import Mqtt, within
from links.wifi import Station, discover, resolve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from links.broker import BrokerLink
    from shapes import Settings

_CONNECT_MS = const(5000)
_IPPROTO_TCP = const(6)
_TCP_NODELAY = const(1)
# What a handshake takes from ESP-IDF's heap, with the frames in flight; and the one buffer for what it receives.
_TLS_BYTES = const(38_000)
_TLS_BUFFER_BYTES = const(17_000)


class Connector:
    def __init__(self, link: "BrokerLink", settings: "Settings") -> None:
        self._link = link
        self._settings = settings
        self._station = Station(link.networks)
        self._problem = ""

    async def connect(self) -> None:
        """Without memory any step may fail, in words that blame the network or the certificate."""
        try:
            await self._connect()
        except OSError as error:
            self._link.close()
            heap.look()
            n_free, largest = heap.idf_info()
            if n_free < _TLS_BYTES or largest < _TLS_BUFFER_BYTES or "ALLOC_FAILED" in str(error):
                raise OSError(f"out of memory: ESP-IDF has {n_free // 1024} KB free, which is too little for TLS")
            raise

    async def _connect(self) -> None:
        try:
            await self._station.join()
        except OSError as error:
            self._station.note_outcome(False)
            raise OSError(f"Wi-Fi: {error}")
        gateway = self._settings["gateway"]
        self._problem = f"nothing answers on port {gateway['port']} at {', '.join(gateway['hosts'])}"
        reached = await self._connect_to_any(gateway["hosts"], gateway["port"])
        self._station.note_outcome(reached)
        if not reached:
            raise OSError("broker: " + self._problem)

    async def _connect_to_any(self, hosts: list[str], port: int) -> bool:
        """Tries the address that worked last, then those in the settings, then whoever answers a broadcast."""
        if self._link.last_address and await self._connect_to(self._link.last_address):
            return True
        for host in hosts:
            await asyncio.sleep_ms(0)  # each lookup blocks; let the watchdog be fed in between
            try:
                address = resolve(host, port)
            except OSError:
                continue
            if address != self._link.last_address and await self._connect_to(address):
                return True
        for address in await discover(port):
            if await self._connect_to(address):
                return True
        return False

    async def _connect_to(self, address: "Any") -> bool:
        tcp = None
        watching = asyncio.create_task(_watch_heap())
        try:
            tcp = await within(_CONNECT_MS, self._open_socket(address))
            await self._log_in(tcp)
        except Refused as error:
            self._problem = str(error)
        except ValueError:
            self._problem = "its certificate is not from this node's gateway"
        except OSError as error:
            if tcp:
                self._problem = f"it answers, but TLS or the login failed ({error})"
        else:
            self._link.last_address = address
            return True
        finally:
            watching.cancel()
        self._link.close()
        return False

    async def _open_socket(self, address: "Any") -> socket.socket:
        # Not `asyncio.open_connection`, which leaks its socket when the deadline cancels it.
        tcp = socket.socket(socket.AF_INET, socket.SOCK_STREAM)
        self._link.sockets.append(tcp)
        tcp.setblocking(False)
        tcp.setsockopt(_IPPROTO_TCP, _TCP_NODELAY, 1)  # or each batch would wait for a delayed ACK
        try:
            tcp.connect(address)
        except OSError as error:
            if error.errno != errno.EINPROGRESS:
                raise
        poller = select.poll()
        # lwIP calls a refused socket writable, and an ESP32 reports the hang-up only if asked for it.
        poller.register(tcp, select.POLLOUT | select.POLLHUP)
        while not (events := poller.poll(0)):
            await asyncio.sleep_ms(50)
        if events[0][1] != select.POLLOUT:  # the flags of the only socket
            raise OSError(errno.ECONNREFUSED)
        return tcp

    async def _log_in(self, tcp: socket.socket) -> None:
        gateway = self._settings["gateway"]
        self._link.tls = self._link.tls or _verifying_context()
        secure = self._link.tls.wrap_socket(tcp, server_hostname=gateway["server_name"], do_handshake_on_connect=False)
        self._link.sockets.append(secure)
        secure.setblocking(False)
        mqtt = Mqtt(asyncio.StreamReader(secure))
        # A reading goes out every period, so no pings are needed to stay connected.
        keepalive_s = self._settings["period_s"] + 60
        await log_in(mqtt, self._settings["node"], gateway["password"], keepalive_s)
        await subscribe(mqtt, self._link.topic_prefix + "/ack")
        self._link.mqtt = mqtt


def _verifying_context() -> "Any":
    context: Any = tls.SSLContext(tls.PROTOCOL_TLS_CLIENT)
    context.verify_mode = tls.CERT_REQUIRED
    with open("ca.der", "rb") as file:
        context.load_verify_locations(file.read())
    return context


async def _watch_heap() -> None:
    """A handshake is when both heaps are at their lowest."""
    while True:
        heap.look()
        await asyncio.sleep_ms(200)
