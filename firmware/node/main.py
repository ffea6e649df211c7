"""MicroPython runs this file at every start. Whatever goes wrong, the board starts again."""

import sys
import time

import machine

_RESTART_DELAY_MS = 5000  # time for Ctrl-C, and no tight loop of crashes

try:
    import app

    app.run()
except Exception as error:
    sys.print_exception(error)
    time.sleep_ms(_RESTART_DELAY_MS)
    machine.reset()
