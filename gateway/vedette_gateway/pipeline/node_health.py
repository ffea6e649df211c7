"""Notices from what a node says about itself."""

from collections.abc import Mapping, Sequence
from typing import Any

from vedette_gateway.intake.battery import is_battery_low
from vedette_gateway.pipeline.conditions import Conditions
from vedette_gateway.records.evidence import KeepsRestarting, LowBattery, LowMemory
from vedette_gateway.records.incident import Topic
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.records.reading import Reading

LOW_HEAP_KB = 12  # of ESP-IDF's, with TLS open; a stock board has about 40
MANY_RESTARTS = 3
MANY_POWER_CUTS = 5  # setting a node up takes a few


def judge_batteries(fresh: Sequence[Reading], nodes: Mapping[str, NodeInfo], conditions: Conditions) -> None:
    """Of those that publish in Vedette's own format. A source's device may say more than its readings hold."""
    percents: dict[str, float | None] = {}
    for reading in [reading for reading in fresh if "battery" in reading.values and not reading.late]:
        info = nodes.get(reading.node) or NodeInfo()
        before = percents.get(reading.node, info.values.get("battery"))
        percents[reading.node] = reading.values["battery"]
        if not info.devices and (is_low := is_battery_low(reading.values, before)) is not None:
            topic = Topic(reading.node, "device", "battery")
            conditions.set(topic, LowBattery() if is_low else None, time_ms=reading.time)


def judge_health(node: str, report: Mapping[str, Any], conditions: Conditions) -> None:
    """Other publishers may put anything in a report, and older nodes give neither figure."""
    lowest_bytes = report.get("lowest_idf_heap")
    cause = report.get("reset_cause")
    if type(lowest_bytes) is int:
        lowest_kb = max(0, lowest_bytes // 1024)
        has_run_out = cause == "memory" and bool(report.get("restarts"))
        shortage = None
        if has_run_out or lowest_kb < LOW_HEAP_KB:
            shortage = LowMemory(lowest_kb=None if has_run_out else lowest_kb)
        conditions.set(Topic(node, "device", "memory"), shortage)
    n_restarts = report.get("restarts")
    if type(n_restarts) is int and isinstance(cause, str):
        topic = Topic(node, "device", "restarts")
        is_many = n_restarts >= (MANY_POWER_CUTS if cause == "power" else MANY_RESTARTS)
        if n_restarts <= 0:
            conditions.set(topic, None)
        elif is_many and cause not in ("change", "soft"):  # a restart that was asked for says nothing of the others
            conditions.set(topic, KeepsRestarting(n_restarts=min(n_restarts, 999), cause=cause[:20]))
