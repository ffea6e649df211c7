"""Lower limits on the store take their time, since what they delete cannot be brought back."""

from typing import NamedTuple

from vedette_gateway.settings.schema import Store
from vedette_gateway.store.database import Database, get_number, set_number, transaction
from vedette_gateway.store.retention import DAY_S, GRACE_DAYS

SLACK_DAYS = 7  # old readings go a segment at a time, and so some outlive their age


class Shortening(NamedTuple):
    kept_days: float  # the earlier age, which still holds
    days_left: float
    would_drop: bool  # as soon as that time is over


def follow_limits(database: Database, limits: Store) -> Shortening | None:
    """Calling this starts, or ends, the time of grace for a shorter age. A smaller size starts its own again."""
    now_s = get_number(database, "running_s")
    [oldest_hour] = database.execute("SELECT min(running_hour) FROM marks").fetchone()
    history_s = 0 if oldest_hour is None else now_s - oldest_hour * 3600
    asked_s = max(1, round(limits.keep_days * DAY_S))
    max_bytes = max(1, round(limits.max_gb * 1e9))
    before = {key: get_number(database, key) for key in ("kept_s", "asked_s", "asked_at_s", "max_bytes")}
    asked_at_s = before["asked_at_s"] if asked_s >= before["asked_s"] > 0 and _is_waiting(before) else now_s
    kept_s = max(asked_s, before["kept_s"] or history_s - SLACK_DAYS * DAY_S)
    grace_s = GRACE_DAYS * DAY_S - (now_s - asked_at_s)
    if grace_s <= 0 or kept_s == asked_s:
        kept_s = asked_s
        asked_at_s = 0
    after = {"kept_s": kept_s, "asked_s": asked_s, "asked_at_s": asked_at_s, "max_bytes": max_bytes}
    if after != before:
        with transaction(database):
            for key, number in after.items():
                set_number(database, key, number)
            if max_bytes < before["max_bytes"]:
                set_number(database, "size_warned_s", 0)
    if kept_s == asked_s:
        return None
    return Shortening(kept_s / DAY_S, grace_s / DAY_S, would_drop=history_s + grace_s > asked_s)


def _is_waiting(numbers: dict[str, int]) -> bool:
    return numbers["kept_s"] > numbers["asked_s"]
