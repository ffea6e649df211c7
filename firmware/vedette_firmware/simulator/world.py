"""Everything outside the simulated chip. The board reads it again whenever it changes."""

from typing import Literal

import msgspec

ProbeFault = Literal["resets", "never_measures", "slow", "stays_busy", "noisy", "every_other_crc", "zeros"]


class World(msgspec.Struct, frozen=True, kw_only=True):
    temperature: float = 21.4
    humidity: float = 40.2
    lux: float = 370.0
    edges_per_s: float = 0.0
    script: str | None = None
    """A file of `unix_ms,temperature,humidity,lux,edges` lines in place of the four above. Empty means dead."""

    dht22: Literal["ok", "absent", "noisy", "twos_complement"] = "ok"
    bh1750: Literal["ok", "absent", "high_address", "all_ones", "hangs", "counting", "loose_sda", "shorted_sda"] = "ok"
    """`counting` gives each measurement a value of its own, and writes it with its true time to `light.log`."""
    sw420: Literal["ok", "absent", "rests_high"] = "ok"
    pulse_counter: bool = True
    sht: Literal["absent", "sht3x", "sht4x"] = "absent"
    sht_fault: Literal["high_address", "noisy"] | None = None
    probes: dict[str, float] = {}
    """The temperature of each DS18B20 on GPIO 26, by its serial number in twelve hex digits."""
    probe_faults: dict[str, ProbeFault] = {}
    probe_clones: tuple[str, ...] = ()
    """These power up at 25 °C and at nine bits."""
    grounded_pins: tuple[int, ...] = ()
    """By a closed contact, or by a short."""

    ssid: str | None = "simulated"
    password: str = "simulated"
    access_points: tuple[int, ...] = (-58,)
    """The signal of each, in dBm, in the order in which the driver comes upon them."""
    is_hidden: bool = False
    wifi_failures: tuple[int, ...] = ()
    """ESP-IDF's reason for the failure of each try to join, round and round. 0 is a try that succeeds."""
    garbles_above_dbm: float = 99
    """What the board sends with more power than this, the access point cannot read."""
    has_dhcp: bool = True
    sniffer_core: str | None = None
    """The sniffer's core as a shared library; None is stock firmware. It hears the frames in the file `air`."""
    heap_taken: int = 0
    """Bytes of ESP-IDF's heap that something else holds, as WPA2 and a busy network do."""

    speed: int = 1
    """How much faster than real time the board's idle time passes."""
    behind_s: int = 0
    """The board first starts this far in the past, and catches up as fast as it can, out of reach of Wi-Fi."""
    rtc_drift_s: int = 0
    """How far the RTC jumps at each reset that leaves the power on."""
    hang_s: int | None = None
    """Real seconds after which the watchdog ends a hang, instead of its own timeout."""
