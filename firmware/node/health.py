"""What a node says about itself. It is in memory only while a report is made."""

import json

import heap
import launcher
import restarts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from backlog.outbox import Outbox
    from links.uplink import Uplink
    from sensors.sampler import Sampler


def report(sampler: "Sampler", outbox: "Outbox", uplink: "Uplink", latest: str | None) -> bytes:
    """`latest` is a reading as JSON, for the gateway to hold against its limits."""
    heap.look()
    settings = launcher.settings
    with open(settings["folder"] + "/version") as file:
        version, build = file.read().split()
    networks = [wifi["ssid"] for wifi in uplink.link.networks] + [None, None]
    text = json.dumps(
        {
            "version": version,
            "build": build,
            "key_id": settings["key_id"],
            "went_back": launcher.failure and " ".join(launcher.failure[1:]).strip(),
            "wifi": networks[0],
            "second_wifi": networks[1],
            "main_probe": settings["main_probe"],
            "period_s": settings["period_s"],
            "rssi": uplink.link.rssi(),
            "free_heap": heap.free,
            "lowest_heap": heap.lowest,
            "free_idf_heap": heap.idf_free,
            "lowest_idf_heap": heap.idf_lowest,
            "reset_cause": restarts.cause,
            "restarts": restarts.count,
            "link": uplink.state,
            "taken": outbox.taken,
            "confirmed": outbox.confirmed,
            "queued": outbox.queued(),
            "dropped": outbox.spool.dropped,
            "sniffer": sampler.states.get("sniffer", "no sniffer"),
            "sensors": sampler.states,
            "sensor_errors": sampler.errors,
        }
    )
    if latest:
        text = text[:-1] + ', "latest": ' + latest + "}"
    return text.encode()
