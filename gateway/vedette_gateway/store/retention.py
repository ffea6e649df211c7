"""Keeps the store within its age and size. Age is time spent running, so no jump of a clock can delete anything."""

from typing import NamedTuple

from vedette_gateway.settings.schema import Store
from vedette_gateway.store.database import (
    Database,
    add_number,
    get_number,
    newest_id,
    set_number,
    transaction,
)
from vedette_gateway.store.database import used_bytes as used_bytes

ROWS_AT_ONCE = 20_000
LOW_DISK_BYTES = 100e6
INFLUX_CURSOR = "cursor.readings.influx"
DAY_S = 86_400

WARN_AHEAD_DAYS = 28
WARN_AT_SHARE = 0.9  # of the size, while the growth is not known
MAX_LOG_BYTES = 20_000_000  # unless it cannot be sealed
GRACE_DAYS = 14  # from the warning to the first drop, even if the store outgrows its size meanwhile
NOTE_SIZE_EVERY_S = 4 * DAY_S
FIRST_NOTE_AFTER_S = 3600  # once the nodes' backlogs have come


class Forecast(NamedTuple):
    days_until_full: float
    days_until_dropping: float
    n_unsent: int  # to InfluxDB


def note_running_time(database: Database, seconds: int, newest_reading_id: int) -> None:
    add_number(database, "running_s", seconds)
    hour = get_number(database, "running_s") // 3600
    database.execute("INSERT OR REPLACE INTO marks VALUES (?, ?)", (hour, newest_reading_id))


def forecast(database: Database, limits: Store, forwards: bool) -> Forecast | None:
    """If the store will reach its size soon. Calling this starts, or ends, the time of grace."""
    was_warned = get_number(database, "size_warned_s") > 0
    days_until_full = _days_until_full(database, limits, forwards)
    if days_until_full is None or days_until_full > WARN_AHEAD_DAYS * (2 if was_warned else 1):
        if was_warned:
            set_number(database, "size_warned_s", 0)
            set_number(database, "dropped_for_size", 0)
        return None
    if not was_warned:
        set_number(database, "size_warned_s", get_number(database, "running_s") + 1)
    sent = max(get_number(database, INFLUX_CURSOR), _oldest(database) - 1)
    n_unsent = newest_id(database, "readings") - sent if forwards else 0
    return Forecast(days_until_full, max(days_until_full, _days_of_grace(database)), n_unsent)


def prune(database: Database, limits: Store, forwards: bool, is_disk_low: bool = False) -> bool:
    """Drops one lot of the oldest readings if any are due. Returns whether there may be more."""
    oldest = _oldest(database)
    [segment] = database.execute("SELECT coalesce(min(segment), 0) FROM sealed").fetchone()  # it goes as a whole
    is_too_large = _steady_bytes(database) > limits.max_gb * 1e9
    if is_too_large and (is_disk_low or _days_of_grace(database) <= 0):
        if not get_number(database, "dropped_for_size"):
            set_number(database, "dropped_for_size", 1)
        due = segment or oldest + min(ROWS_AT_ONCE, (newest_id(database, "readings") - oldest) // 20)
    else:
        due = min(_last_too_old(database, limits.keep_days), segment or oldest + ROWS_AT_ONCE)
        if forwards:  # age alone never drops what is unsent
            due = min(due, get_number(database, INFLUX_CURSOR))
    # Readings after the checkpoint are needed for a restart, and the newest keeps its id from being reused.
    due = min(due, get_number(database, "checkpoint") - 1)
    if due < max(oldest, segment):
        return False
    with transaction(database):
        n_before = used_bytes(database)
        [n_sealed] = database.execute("SELECT total(n_readings) FROM sealed WHERE segment <= ?", (due,)).fetchone()
        database.execute("DELETE FROM sealed WHERE segment <= ?", (due,))
        n_logged = database.execute("DELETE FROM readings WHERE id <= ?", (due,)).rowcount
        add_number(database, "gone", int(n_sealed) + n_logged)
        database.execute("DELETE FROM rollups WHERE last_id <= ?", (due,))
        database.execute("DELETE FROM reconstructions WHERE reading_id <= ?", (due,))
        database.execute("DELETE FROM seen WHERE reading_id <= ?", (due,))
        database.execute("DELETE FROM marks WHERE reading_id <= ?", (due,))
        if segment:
            add_number(database, "steady_bytes", used_bytes(database) - n_before)
    return True


def _steady_bytes(database: Database) -> int:
    """As after the last sealing. The log swings by weeks' worth of sealed readings, which would upset a forecast."""
    used = used_bytes(database)
    return max(get_number(database, "steady_bytes") or used, used - MAX_LOG_BYTES)


def _days_until_full(database: Database, limits: Store, forwards: bool) -> float | None:
    """None if age will drop readings before size does, or if it is too early to tell."""
    used = _steady_bytes(database)
    size = limits.max_gb * 1e9
    bytes_per_day = _growth_per_day(database, used) if get_number(database, "steady_bytes") else None
    is_nearly_full = used > WARN_AT_SHARE * size
    if used >= size or (is_nearly_full and get_number(database, "dropped_for_size")):
        return 0
    if bytes_per_day is None:
        return WARN_AHEAD_DAYS if is_nearly_full else None
    if bytes_per_day <= 0:
        return None
    days = (size - used) / bytes_per_day
    too_old_by_then = _last_too_old(database, limits.keep_days - days)
    is_held_by_influx = forwards and get_number(database, INFLUX_CURSOR) < too_old_by_then
    if bytes_per_day * limits.keep_days < size and too_old_by_then and not is_held_by_influx:
        return None
    return days


def _growth_per_day(database: Database, used: int) -> float | None:
    """Since the older of two noted sizes, which take turns being renewed."""
    now_s = get_number(database, "running_s")
    noted = [
        (get_number(database, f"size_{slot}_s"), get_number(database, f"size_{slot}_bytes"), slot) for slot in "ab"
    ]
    (older_s, older_bytes, older_slot), (newer_s, newer_bytes, _) = sorted(noted)
    if now_s - newer_s >= (NOTE_SIZE_EVERY_S if newer_bytes else FIRST_NOTE_AFTER_S):
        with transaction(database):
            set_number(database, f"size_{older_slot}_s", now_s)
            set_number(database, f"size_{older_slot}_bytes", used)
    since_s, since_bytes = (older_s, older_bytes) if older_bytes else (newer_s, newer_bytes)
    if not since_bytes or now_s - since_s < DAY_S:
        return None
    return (used - since_bytes) * DAY_S / (now_s - since_s)


def _days_of_grace(database: Database) -> float:
    warned_s = get_number(database, "size_warned_s")
    if not warned_s:
        return GRACE_DAYS
    return GRACE_DAYS - (get_number(database, "running_s") - warned_s) / DAY_S


def _last_too_old(database: Database, keep_days: float) -> int:
    old_hour = get_number(database, "running_s") // 3600 - keep_days * 24
    query = "SELECT coalesce(max(reading_id), 0) FROM marks WHERE running_hour < ?"
    return int(database.execute(query, (old_hour,)).fetchone()[0])


def _oldest(database: Database) -> int:
    query = "SELECT coalesce((SELECT min(id) FROM sealed), (SELECT min(id) FROM readings), 1)"
    return int(database.execute(query).fetchone()[0])
