"""Replays a log through a node's firmware into a temporary gateway, and holds the outcome against the plain replay."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from vedette_firmware.console import Console
from vedette_firmware.feeder import Feeder, Row
from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.replay import replay_readings
from vedette_gateway.intake.messages import EARLIEST_MS
from vedette_gateway.logs.read import Log
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.records.incident import Incident
from vedette_gateway.settings.schema import Intake, Settings
from vedette_gateway.store import incidents
from vedette_gateway.store.database import connect, newest_id
from vedette_gateway.times import DAY_MS, Clock, iso
from vedette_gateway.wording.summaries import summary
from vedette_models.bundles.file import Bundle
from vedette_models.errors import VedetteError
from vedette_models.sensor_model import SensorModel

WEEK_MS = 7 * DAY_MS


def replay_through_node(log: Log, port: str, bundle: Bundle, settings: Settings) -> list[Incident]:
    """`port` is a serial port, or `sim`. Raises `VedetteError` unless the two replays agree."""
    expected = replay_readings(Detector(SensorModel(bundle), settings), log.batches())
    # A gateway takes a time before 2001 for an unset clock, so such a log travels whole weeks later.
    shift_ms = max(0, -((int(log.table["time"].min()) - EARLIEST_MS) // WEEK_MS)) * WEEK_MS
    clock = Clock()
    started_s = clock.monotonic_s()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="vedette-replay-")))
        if port == "sim":
            from vedette_firmware.simulator.bench import usb_board

            port = stack.enter_context(usb_board(scratch / "board")).port
        try:
            console = stack.enter_context(Console(port))
        except OSError as error:
            raise VedetteError(f"cannot use {port}; stop any gateway or terminal that has it ({error})") from error
        database = stack.enter_context(closing(connect(scratch / "vedette.sqlite", durable=False)))
        unlimited = replace(settings, intake=Intake(burst=len(log.table) + 10**9, max_nodes=len(log.table)))
        pipeline = Pipeline(database, SensorModel(bundle), unlimited, clock)
        pipeline.gate.now_ms = int(log.table["time"].max()) + shift_ms
        for node, table in log.table.groupby("node", sort=False):
            feeder = Feeder(console, log.channels, partial(_deliver, pipeline, str(node)))
            feeder.feed(_rows(Log(table), shift_ms))
        pipeline.run_out_delays()
        pipeline.checkpoint()
        n_stored = newest_id(database, "readings")
        raised = [_shifted(stored.incident, -shift_ms) for stored in incidents.newest(database)]
    took_s = clock.monotonic_s() - started_s
    print(f"{n_stored:,} of {len(log.table):,} readings came through the node in {took_s:.0f} s.", file=sys.stderr)
    if n_stored != len(log.table):
        raise VedetteError("the gateway did not store every reading of the log exactly once")
    _compare(raised, expected)
    print(f"Its incidents are the same as the plain replay's: {len(expected)}.", file=sys.stderr)
    return expected  # the same ones, numbered as the plain replay numbers them


def _rows(log: Log, shift_ms: int) -> Iterator[Row]:
    for batch in log.batches():
        for reading in batch:
            values = reading.values | (reading.impossible or {})
            yield reading.time + shift_ms, {name: values[name] for name in log.channels if name in values}


def _deliver(pipeline: Pipeline, node: str, payload: bytes) -> list[bytes]:
    acks: list[bytes] = []
    pipeline.gate.take(f"vedette/{node}/readings", payload, lambda _, ack: acks.append(ack))
    pipeline.commit()
    return acks


def _shifted(incident: Incident, by_ms: int) -> Incident:
    closed = None if incident.closed is None else incident.closed + by_ms
    return replace(incident, opened=incident.opened + by_ms, closed=closed)


def _compare(through_node: list[Incident], expected: list[Incident]) -> None:
    through = set(map(_line, through_node))
    plain = set(map(_line, expected))
    for where, lines in (("through the node", through - plain), ("in the plain replay", plain - through)):
        for line in sorted(lines):
            print(f"Only {where}: {line}", file=sys.stderr)
    if through != plain:
        raise VedetteError(f"{len(through ^ plain)} incidents differ between the node's replay and the plain one")


def _line(incident: Incident) -> str:
    closed = "still open" if incident.closed is None else f"until {iso(incident.closed)}"
    channels = ", ".join(incident.channels)
    return f"{iso(incident.opened)}  {incident.node}  {incident.kind} of {channels}, {closed}: {summary(incident)}"
