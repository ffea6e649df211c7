"""The I²C bus that the light and climate sensors share."""

import machine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Settings


class Bus:
    def __init__(self, sda: int, settings: "Settings") -> None:
        # The bus sets no pull-ups, and a data line that floats low acknowledges everything and reads as zeros.
        self._sda = machine.Pin(sda, machine.Pin.IN, machine.Pin.PULL_UP)
        clock = machine.Pin(settings["pins"]["scl"], machine.Pin.IN, machine.Pin.PULL_UP)
        # The software bus works on any two pins of any chip, and gives up on a stuck clock line.
        self._bus = machine.SoftI2C(scl=clock, sda=self._sda, freq=100_000)

    def write(self, address: int, data: bytes) -> None:
        self._bus.writeto(address, data)

    def write_to_either(self, addresses: tuple[int, int], data: bytes) -> int:
        """Returns the address that answered."""
        first, second = addresses
        try:
            self.write(first, data)
        except OSError:
            self.write(second, data)
            return second
        return first

    def read(self, address: int, n_bytes: int) -> bytes:
        data = self._bus.readfrom(address, n_bytes)
        if not self._sda.value():  # an idle bus is high; a short or a module without power holds it down
            raise ValueError("SDA is held low")
        return data
