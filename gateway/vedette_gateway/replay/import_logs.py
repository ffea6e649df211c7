"""`vedette import` from start to end, whether the gateway is running or not."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from msgspec.structs import replace

from vedette_gateway.detection.detector import Detector
from vedette_gateway.intake.messages import MAX_FUTURE_MS
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import open_logs
from vedette_gateway.logs.stream import LogStream
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.records.reading import Reading
from vedette_gateway.replay.importing import Importer
from vedette_gateway.replay.progress import Progress, tell
from vedette_gateway.settings.schema import Settings
from vedette_gateway.state import State
from vedette_gateway.store import journal, sealing
from vedette_gateway.store.database import StoreError, connect, opened
from vedette_gateway.store.in_force import SettingsHistory
from vedette_gateway.store.nodes import current_nodes
from vedette_gateway.store.staged import staged_path
from vedette_gateway.times import Clock, iso
from vedette_gateway.updates.model_store import ModelStore
from vedette_models.channels import MAX_CHANNELS
from vedette_models.errors import VedetteError
from vedette_models.sensor_model import SensorModel

TAKEN_WITHIN_S = 120
POLL_S = 0.05


class Imported(NamedTuple):
    n_new: int
    n_known: int
    n_future: int
    nodes: list[str]  # with new readings


def import_logs(state: State, settings: Settings, paths: list[Path], options: LogOptions) -> Imported:
    """All or nothing: until its last step, it changes no reading in the store."""
    if options.period_s:
        raise VedetteError("the store takes only readings with their real times, and --period makes them up")
    latest_ms = Clock().wall_ms() + MAX_FUTURE_MS
    with Progress() as progress, open_logs(paths, options, progress.reading) as log:
        tell(*log.notes, log.describe())
        if min(first_ms for first_ms, _ in log.spans.values()) > latest_ms:
            raise VedetteError(f"all its times lie after the present, {iso(Clock().wall_ms())}; see --timezone")
        try:
            with FileLock(state.create().path / "import.lock", timeout=0, mode=0o600):
                return _import(state, settings, log, progress, latest_ms)
        except Timeout:
            raise VedetteError(f"another import is running in {state.path}") from None
        except sqlite3.Error as error:
            raise StoreError(f"{state.database}: {error}") from error


def _import(state: State, settings: Settings, log: LogStream, progress: Progress, latest_ms: int) -> Imported:
    model = ModelStore(state.models).sensor_model()
    _settle(state, settings, model)
    draft = state.path / ".import.draft"
    _delete(draft)  # an import that was killed may have left it
    try:
        with opened(state.database) as store, closing(connect(draft)) as staged:
            if sealing.is_converting(store):
                raise VedetteError("the gateway is still converting its store after the upgrade; try again later")
            _check_room(store, settings, log)
            detector = Detector(model, settings)
            detector.set_single_pauses(journal.pauses(store))
            importer = Importer(store, staged, detector)
            importer.add(_until(progress.scoring(log.batches(by_time=True), log.n_rows), latest_ms))
            importer.finish()
        if importer.n_new:
            draft.replace(staged_path(state.path))
    finally:
        _delete(draft)
    _settle(state, settings, model)
    n_future = log.n_rows - importer.n_new - importer.n_known
    return Imported(importer.n_new, importer.n_known, n_future, list(importer.nodes))


def _until(batches: Iterable[list[Reading]], latest_ms: int) -> Iterator[list[Reading]]:
    """A reading from the future would make a node's real ones late."""
    for batch in batches:
        yield batch if batch[-1].time <= latest_ms else [reading for reading in batch if reading.time <= latest_ms]


def _check_room(store: sqlite3.Connection, settings: Settings, log: LogStream) -> None:
    """History must not use up the places that live nodes and channels need."""
    stored = current_nodes(store)
    n_nodes = len(stored.keys() | log.spans.keys())
    if n_nodes > settings.intake.max_nodes:
        raise VedetteError(f"that would make {n_nodes:,} nodes, and intake.max_nodes is {settings.intake.max_nodes:,}")
    for node, channels in log.channels_by_node.items():
        n_channels = len(channels.union(stored[node].channels if node in stored else ()))
        if n_channels > MAX_CHANNELS:
            raise VedetteError(
                f"{node} would have {n_channels} channels, and may have {MAX_CHANNELS}; leave some out with --columns"
            )


def _settle(state: State, settings: Settings, model: SensorModel) -> None:
    """Has a waiting import taken in: by the gateway if it runs, and else here, as the gateway would."""
    staged = staged_path(state.path)
    deadline_s = time.monotonic() + TAKEN_WITHIN_S
    while state.is_running():
        if not staged.exists():
            return
        if time.monotonic() > deadline_s:
            raise VedetteError(f"the gateway has not taken in {staged} yet, and keeps trying; see `vedette status`")
        time.sleep(POLL_S)
    lock = state.lock()
    try:
        with closing(connect(state.database)) as database:
            sealing.seal_all(database)
            if staged.exists():
                # With other limits than the gateway last had, its open alarms would be closed.
                in_force = replace(SettingsHistory(database, settings).latest, sensitivity=settings.sensitivity)
                Pipeline(database, model, in_force, Clock()).take_import(staged)
    finally:
        lock.release()


def _delete(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
