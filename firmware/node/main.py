"""MicroPython runs this file at every start. Whatever goes wrong, the board starts again."""

import sys
import time

import machine

import launcher

_RESTART_DELAY_MS = 5000  # time for Ctrl-C, and no tight loop of crashes

try:
    launcher.start()
    import app

    app.run()
except Exception as error:
    sys.print_exception(error)
    launcher.go_back("crash", repr(error))
    time.sleep_ms(_RESTART_DELAY_MS)
    machine.reset()
