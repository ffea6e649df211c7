"""What a node says about itself."""

import gc
import json
import time

import machine
from micropython import const

import launcher

TYPE_CHECKING = False
if TYPE_CHECKING:
    from backlog.outbox import Outbox
    from links.uplink import Uplink
    from sensors.sampler import Sampler
    from shapes import Settings

_INTERVAL_MS = const(300_000)
_RESET_CAUSES = {
    machine.PWRON_RESET: "power",
    machine.HARD_RESET: "restart",
    machine.WDT_RESET: "watchdog",
    machine.SOFT_RESET: "soft",
}


class Health:
    def __init__(self, settings: "Settings", sampler: "Sampler", outbox: "Outbox", uplink: "Uplink") -> None:
        self._settings = settings
        self._sampler = sampler
        self._outbox = outbox
        self._uplink = uplink
        self._sent_at = time.ticks_ms()
        self._sent_facts: object = None
        with open(settings["folder"] + "/version") as file:
            self._version, self.build = file.read().split()

    def take_due(self) -> bool:
        """True every few minutes, and when a sensor changes state or the backlog is cleared."""
        facts = (dict(self._sampler.states), self._outbox.queued() == 0, launcher.failure)
        is_recent = 0 <= time.ticks_diff(time.ticks_ms(), self._sent_at) < _INTERVAL_MS
        if is_recent and facts == self._sent_facts:
            return False
        self._sent_at = time.ticks_ms()
        self._sent_facts = facts
        return True

    def report(self, latest: str | None = None) -> bytes:
        """`latest` is a reading as JSON, for the gateway to hold against its limits."""
        gc.collect()
        networks = [wifi["ssid"] for wifi in self._uplink.link.networks] + [None, None]
        text = json.dumps(
            {
                "version": self._version,
                "build": self.build,
                "key_id": self._settings["key_id"],
                "went_back": launcher.failure and " ".join(launcher.failure[1:]).strip(),
                "wifi": networks[0],
                "second_wifi": networks[1],
                "main_probe": self._settings["main_probe"],
                "period_s": self._settings["period_s"],
                "rssi": self._uplink.link.rssi(),
                "free_heap": gc.mem_free(),
                "reset_cause": _RESET_CAUSES.get(machine.reset_cause(), "other"),
                "link": self._uplink.state,
                "taken": self._outbox.taken,
                "confirmed": self._outbox.confirmed,
                "queued": self._outbox.queued(),
                "dropped": self._outbox.spool.dropped,
                "sniffer": self._sampler.states.get("sniffer", "no sniffer"),
                "sensors": self._sampler.states,
                "sensor_errors": self._sampler.errors,
            }
        )
        if latest:
            text = text[:-1] + ', "latest": ' + latest + "}"
        return text.encode()
