"""On PYTHONPATH, this shortens pyserial's polling for RFC 2217, which would add 0.2 s to each command of esptool."""

import time
from types import SimpleNamespace

from serial import rfc2217

rfc2217.time = SimpleNamespace(sleep=lambda seconds: time.sleep(seconds / 200))
