"""Works out why the node started, from the chip and from the note that the last start left."""

import json
import os

import machine
from micropython import const

import launcher
import restarts

# MicroPython reports a brown-out as a power-on. RTC_CNTL_RESET_STATE_REG still holds the hardware's own reason.
_RESET_STATE_REGISTERS = {"ESP32": 0x3FF48034, "ESP32C3": 0x60008038, "ESP32S3": 0x60008038}
_REASON_MASK = const(0x3F)
_BROWNOUT_REASONS = (0x03, 0x0C, 0x0F)  # ESP-IDF's handler resets the chip or its core, or else the detector does
_CAUSES = {machine.WDT_RESET: "watchdog", machine.SOFT_RESET: "soft"}
_MAX_COUNT = const(999)


def note_start() -> None:
    try:
        with open(restarts.FILE) as file:
            note = json.load(file)
        count = note["count"]
        ending = note["ending"]
    except (OSError, ValueError, KeyError):  # the first start of this application
        count = 0
        ending = "change"
    restarts.cause = _cause(ending)
    is_planned = ending in ("change", "stopped") or restarts.cause == "soft"
    restarts.count = count if is_planned else min(count + 1, _MAX_COUNT)
    restarts.note_ending("change" if launcher.is_on_trial else "")  # the launcher ends a trial with no note


def _cause(ending: str) -> str:
    reset = machine.reset_cause()
    if reset == machine.PWRON_RESET:
        return "brownout" if _was_brownout() else "power"
    if reset == machine.HARD_RESET:
        return ending or "panic"
    return _CAUSES.get(reset, "other")


def _was_brownout() -> bool:
    chip = os.uname().machine.split()[-1].replace("-", "")
    register = _RESET_STATE_REGISTERS.get(chip)
    return register is not None and machine.mem32[register] & _REASON_MASK in _BROWNOUT_REASONS
