"""paho's client with its cost per message cut: as it comes, receiving a reading costs more than scoring it.

It reads and writes in large blocks, in place of four system calls a message. This leans on paho's private methods,
so pyproject.toml holds paho to the tested release.
"""

from collections.abc import Callable
from contextlib import suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import MQTTErrorCode, MQTTProtocolVersion

READ_BYTES = 65_536
QOS_BITS = 0b110
PUBLISH = 0x30
PLAIN_FLAGS = 0b1010  # a repeat, and QoS 1
RETAINED = 1
MORE_LENGTH = 0x80  # set in each byte of a length but its last
PUBACK = b"\x40\x02"


class QuickClient(Client):
    on_plain_message: Callable[[int, str, bytes], None]  # message id, topic, payload
    unread = b""
    position = 0
    unsent = bytearray()
    is_drained = False
    speaks_5 = True

    def change_protocol(self) -> None:
        """Between MQTT 5 and 3.1.1, while it is not connected. The will and what is in flight stay."""
        self.speaks_5 = not self.speaks_5
        self._protocol = MQTTProtocolVersion.MQTTv5 if self.speaks_5 else MQTTProtocolVersion.MQTTv311
        self._clean_session = False

    def reset_buffers(self) -> None:
        self.unread = b""
        self.position = 0
        self.unsent = bytearray()

    def read_packet(self) -> bool:
        """Returns whether there may be more. `loop_read` would take up to hundreds at once."""
        if self._take_plain_message():
            return True
        if (result := self._packet_read()) > 0:
            self._loop_rc_handle(result)
        return result <= 0 and not self.is_drained and self._sock is not None

    def acknowledge(self, message_ids: list[int]) -> None:
        self.unsent += b"".join([PUBACK + number.to_bytes(2) for number in message_ids])

    def send_plain(self, topic: str, payload: bytes) -> None:
        """At QoS 0, not retained, on a connection that is up."""
        name = topic.encode()
        body = len(name).to_bytes(2) + name + b"\0" * self.speaks_5 + payload
        self.unsent.append(PUBLISH)
        self._pack_remaining_length(self.unsent, len(body))
        self.unsent += body

    def _take_plain_message(self) -> bool:
        """Straight from the block, if a short message lies there whole. paho takes all else a byte at a time."""
        unread = self.unread
        start = self.position
        if start + 3 > len(unread) or self._in_packet["command"] or unread[start] & ~PLAIN_FLAGS != PUBLISH:
            return False
        command, length, more = unread[start : start + 3]
        if length & MORE_LENGTH:
            if more & MORE_LENGTH:
                return False
            length += (more - 1) * MORE_LENGTH
            start += 1
        end = start + 2 + length
        message = _plain_message(command, unread[start + 2 : end], self.speaks_5) if end <= len(unread) else None
        if message is None:
            return False
        self.position = end
        self.on_plain_message(*message)
        return True

    def _handle_publish(self) -> MQTTErrorCode:
        """paho builds a whole `Properties` object for each MQTT 5 message, even one that has none."""
        message = _plain_message(self._in_packet["command"], bytes(self._in_packet["packet"]), self.speaks_5)
        if message is None:
            return super()._handle_publish()
        self.on_plain_message(*message)
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def _sock_recv(self, bufsize: int) -> bytes:
        if self.position >= len(self.unread):
            self.is_drained = True  # stays so if the read raises
            self.unread = super()._sock_recv(READ_BYTES)
            self.position = 0
            self.is_drained = not self.unread
        start = self.position
        self.position = start + bufsize
        return self.unread[start : self.position]

    def _sock_send(self, buf: bytes | bytearray) -> int:
        self.unsent += buf
        return len(buf)

    def _sock_close(self) -> None:
        self._send_unsent()
        super()._sock_close()

    def flush(self) -> None:
        if self.want_write():  # paho holds back what was sent from inside a callback
            self.loop_write()
        self._send_unsent()

    def _send_unsent(self) -> None:
        with suppress(OSError):  # a full socket is tried again, and a broken one shows on the next read
            while self.unsent:
                del self.unsent[: super()._sock_send(self.unsent[:READ_BYTES])]


def _plain_message(command: int, packet: bytes, speaks_5: bool) -> tuple[int, str, bytes] | None:
    """Its id, topic and payload, unless it has properties, is retained or has QoS 2."""
    topic_end = 2 + int.from_bytes(packet[:2])
    id_end = topic_end + (command & QOS_BITS)  # QoS 1 adds two bytes
    if command & RETAINED or command & QOS_BITS > 2 or (speaks_5 and packet[id_end : id_end + 1] != b"\0"):
        return None
    return (
        int.from_bytes(packet[topic_end:id_end]),
        packet[2:topic_end].decode(errors="replace"),
        packet[id_end + speaks_5 :],
    )
