"""Types shared by the node's modules. Only the type checker reads this file."""

from typing import Protocol, TypeAlias, TypedDict

# (channel, digits, decimals): 21.4 is (0, 214, 1). An ESP32's floats have only seven digits, so none are used.
Value: TypeAlias = tuple[int, int, int]

class Pins(TypedDict):
    dht22: int | None
    sda: int | None
    scl: int | None
    sw420: int | None
    ds18b20: int | None
    door: int | None
    leak: int | None

class Wifi(TypedDict):
    ssid: str
    password: str

class Gateway(TypedDict):
    hosts: list[str]
    port: int
    server_name: str
    password: str

class Settings(TypedDict):
    format: int
    folder: str
    change: str
    key: str
    key_id: str
    node: str
    period_s: int
    pins: Pins
    sensors: list[str]
    find_sensors: bool
    main_probe: str | None
    wifi: Wifi | None
    second_wifi: Wifi | None
    sniff_channel: int
    gateway: Gateway

class Sensor(Protocol):
    name: str
    async def read(self) -> list[Value]:
        """Raises OSError or ValueError rather than return a doubtful value."""
        ...

class Link(Protocol):
    batch_limit: int
    networks: list[Wifi]
    async def open(self) -> None: ...
    async def send(self, kind: str, pieces: list[bytes]) -> None: ...
    def has_input(self) -> bool: ...
    async def receive(self) -> object:
        """The next decoded message on the ack topic. Safe to cancel; the caller sets the deadline."""
        ...
    async def ping(self) -> None:
        """Raises OSError unless the other end still answers."""
        ...
    def close(self) -> None: ...
    def rssi(self) -> int | None: ...
