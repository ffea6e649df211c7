"""The module that binding.c adds to MicroPython."""

def start(channel: int, broker_port: int, /) -> None:
    """Listen on `channel`, or with 0 wherever the radio is. Safe to repeat. Wi-Fi must be active."""

def take() -> tuple[int, ...]:
    """Frames, bytes, deauth, probes, retries, stations, tcp and udp since the last call."""
