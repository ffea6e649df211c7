"""The gateway's own troubles."""

from vedette_gateway.records.evidence import KeptShorter, LowDisk, StoreFilling


def describe_low_disk(disk: LowDisk) -> str:
    return f"Only {disk.free_mb} MB are free on the gateway's disk; once it is full, readings wait on the nodes"


def describe_filling(filling: StoreFilling) -> str:
    size = f"its limit of {filling.max_gb:g} GB"
    if filling.dropping_from is None:
        text = f"The store is at {size}, and its oldest readings are being dropped"
    else:
        state = "has reached" if filling.is_full else "is nearing"
        text = f"The store {state} {size}; its oldest readings will be dropped from about {filling.dropping_from}"
    if filling.has_unsent:
        text += ". Some have not reached InfluxDB"
    return f"{text}. To keep them, raise store.max_gb or run `vedette export`"


def describe_shortening(shorter: KeptShorter) -> str:
    return (
        f"store.keep_days was lowered, so readings older than {shorter.keep_days:g} days will be dropped from about"
        f" {shorter.dropping_from}. To keep them, raise it again or run `vedette export`"
    )
