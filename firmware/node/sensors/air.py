"""Counts of Wi-Fi frames, from the C module in firmware/sniffer. Importing this fails on stock MicroPython."""

import network
import vedette_sniffer

from backlog.record import FRAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Value


class Air:
    name = "sniffer"

    def __init__(self, channel: int, broker_port: int) -> None:
        """Channel 0 follows the access point. What comes from `broker_port` is not counted."""
        self._channel, self._broker_port = channel, broker_port
        self._radio = network.WLAN(network.STA_IF)
        self._listening = False
        try:
            self._listen()
        except OSError:
            pass  # `read` tries again, and reports it

    async def read(self) -> "list[Value]":
        counts, heard = vedette_sniffer.take(), self._listening
        self._listen()
        if not heard:
            raise ValueError("starting")
        return [(FRAMES + offset, count, 0) for offset, count in enumerate(counts)]

    def _listen(self) -> None:
        """Repeated every period, because a restart of the radio undoes it."""
        self._listening = False
        self._radio.active(True)
        self._radio.config(pm=self._radio.PM_NONE)  # a dozing radio hears nothing
        vedette_sniffer.start(self._channel, self._broker_port)
        self._listening = True
