"""Lower limits on the store take their time, since what they delete cannot be brought back."""

from typing import NamedTuple

from vedette_gateway.settings.schema import Store
from vedette_gateway.store.database import Database, get_number, set_number, transaction
from vedette_gateway.store.retention import DAY_S, GRACE_DAYS

GRACE_S = GRACE_DAYS * DAY_S
SLACK_S = 7 * DAY_S  # old readings go a segment at a time, and so some outlive their age


class Shortening(NamedTuple):
    kept_days: float  # the earlier age, which still holds
    days_left: float
    would_drop: bool  # as soon as that time is over


class _Noted(NamedTuple):
    """Each is a number in the store's `meta`. Times are running time."""

    kept_s: int  # the age that holds
    asked_s: int  # the age in the settings
    asked_at_s: int  # if that is shorter
    max_bytes: int


def follow_limits(database: Database, limits: Store) -> Shortening | None:
    """Calling this starts, or ends, the time of grace for a shorter age. A smaller size starts its own again."""
    now_s = get_number(database, "running_s")
    [oldest_hour] = database.execute("SELECT min(running_hour) FROM marks").fetchone()
    history_s = 0 if oldest_hour is None else now_s - oldest_hour * 3600
    asked_s = max(1, round(limits.keep_days * DAY_S))
    before = _Noted(*(get_number(database, key) for key in _Noted._fields))
    kept_s = before.kept_s
    if not kept_s and history_s > asked_s + SLACK_S:  # nothing is noted yet, but the age must have been longer
        kept_s = history_s + GRACE_S + SLACK_S
    is_same_wait = before.kept_s > before.asked_s and asked_s >= before.asked_s
    asked_at_s = before.asked_at_s if is_same_wait else now_s
    left_s = GRACE_S - (now_s - asked_at_s)
    is_waiting = kept_s > asked_s and left_s > 0
    max_bytes = round(limits.max_gb * 1e9)
    after = _Noted(kept_s, asked_s, asked_at_s, max_bytes) if is_waiting else _Noted(asked_s, asked_s, 0, max_bytes)
    if after != before:
        with transaction(database):
            for key, number in after._asdict().items():
                set_number(database, key, number)
            if max_bytes < before.max_bytes:
                set_number(database, "size_warned_s", 0)
    return Shortening(kept_s / DAY_S, left_s / DAY_S, would_drop=history_s + left_s > asked_s) if is_waiting else None
