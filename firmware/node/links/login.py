"""Logs in to the broker: the part of MQTT 3.1.1 that is needed only once for each connection."""

import struct

from micropython import const

from links.mqtt import DEADLINE_MS, Mqtt, text, within

_HANDSHAKE_MS = const(20_000)  # TLS takes an ESP32 a few seconds

# The first byte of each kind of packet.
_CONNECT = const(0x10)
_CONNACK = const(0x20)
_SUBSCRIBE = const(0x82)
_SUBACK = const(0x90)


class Refused(OSError):
    """The broker answered, and said no."""


async def log_in(mqtt: Mqtt, name: str, password: str, keepalive_s: int) -> None:
    header = text("MQTT") + struct.pack(">BBH", 4, 0xC2, keepalive_s)  # 3.1.1; user, password and clean session
    login = text(name) + text(name) + text(password)  # the name is both client id and user
    answer = await within(_HANDSHAKE_MS, mqtt.request(_CONNECT, header + login, _CONNACK))
    return_code = answer[-1:]
    if return_code in (b"\4", b"\5"):
        raise Refused("the node's name or password was refused")
    if return_code != b"\0":
        raise Refused("the connection was refused")


async def subscribe(mqtt: Mqtt, topic: str) -> None:
    body = b"\0\1" + text(topic) + b"\0"  # packet id 1, and QoS 0
    answer = await within(DEADLINE_MS, mqtt.request(_SUBSCRIBE, body, _SUBACK))
    if answer[-1:] != b"\0":
        raise Refused("the node may not read " + topic)
