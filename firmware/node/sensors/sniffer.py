"""Counts of Wi-Fi frames, from the C module in firmware/sniffer. Stock MicroPython lacks it."""

import network
import vedette_sniffer

from backlog.record import FRAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Value


class Sniffer:
    name = "sniffer"

    def __init__(self, channel: int, broker_port: int) -> None:
        """Channel 0 follows the access point. What comes from `broker_port` is not counted."""
        self._channel = channel
        self._broker_port = broker_port
        self._wlan = network.WLAN(network.STA_IF)
        self._listening = False
        vedette_sniffer.take()  # it goes on counting through a soft reset, and while the node is stopped
        try:
            self._listen()
        except OSError:
            pass  # `read` tries again, and reports it

    async def read(self) -> "list[Value]":
        counts = vedette_sniffer.take()
        was_listening = self._listening
        self._listen()
        if not was_listening:
            raise ValueError("starting")
        return [(FRAMES + offset, count, 0) for offset, count in enumerate(counts)]

    def _listen(self) -> None:
        """Repeated every period, because a restart of the radio undoes it."""
        self._listening = False
        self._wlan.active(True)
        # A dozing radio hears nothing. The driver refuses any setting while it tries to join, as it does in a flood.
        if self._wlan.config("pm") != self._wlan.PM_NONE:
            self._wlan.config(pm=self._wlan.PM_NONE)
        vedette_sniffer.start(self._channel, self._broker_port)
        self._listening = True
