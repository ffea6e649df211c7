"""The bundles on a gateway. One small index says which are in use, so replacing that file is the whole swap."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from vedette_models.bundles.feature_sets import RETIRED_FEATURE_SETS
from vedette_models.bundles.file import Bundle, Kind, Manifest, load_bundle, starter_path
from vedette_models.errors import BundleError, VedetteError
from vedette_models.files import write_atomically
from vedette_models.sensor_model import SensorModel
from vedette_models.tables.model import MachineModel

log = logging.getLogger(__name__)

KINDS: tuple[Kind, ...] = ("sensors", "traffic")
KEPT_BUNDLES = 3  # for each job
KEPT_OUTCOMES = 20
Model = TypeVar("Model")


class Outcome(msgspec.Struct, frozen=True):
    time: int
    kind: str
    bundle: str  # its id, if it could be read
    result: Literal["installed", "shadow", "refused", "rolled back", "retired", "dropped"]
    reason: str
    serial: int | None = None  # of a push


class Slot(msgspec.Struct):
    stack: list[str] = []  # ids, the newest last; with none, the starter is in use
    machines: dict[str, str] = {}  # by id, the job of each that is a machine's, in case its file is damaged
    shadow: str | None = None
    promotion_ms: int | None = None  # when that one is tried again, unless it was sent for shadow only
    serial: int = 0  # of the newest push dealt with, so that a retained one never undoes a rollback


class Index(msgspec.Struct):
    version: Literal[1] = 1
    slots: dict[Kind, Slot] = msgspec.field(default_factory=lambda: {kind: Slot() for kind in KINDS})
    outcomes: list[Outcome] = []


class ModelStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def index(self) -> Index:
        path = self.folder / "index.json"
        try:
            return msgspec.json.decode(path.read_bytes(), type=Index) if path.exists() else Index()
        except msgspec.DecodeError as error:
            raise VedetteError(
                f"{path} is damaged or from a newer Vedette ({error}); delete it to use the starters"
            ) from error

    def path(self, bundle_id: str) -> Path:
        return self.folder / f"{bundle_id}.bundle"

    def file_stamps(self) -> dict[str, tuple[int, int]]:
        """Each bundle's size and time, which change when it is damaged, lost or put back."""
        stamps = {}
        for path in self.folder.glob(self.path("*").name):
            with suppress(OSError):
                facts = path.stat()
                stamps[path.stem] = (facts.st_size, facts.st_mtime_ns)
        return stamps

    def wanted(self, kind: Kind) -> list[str]:
        """The ids of the newest bundle for each job: rooms or traffic, and each kind of machine."""
        return self._newest_of_each_job(self.index().slots[kind].stack)

    def in_use(self, kind: Kind) -> list[str]:
        """Likewise, of those that are usable."""
        return self._newest_of_each_job(list(filter(self.is_usable, self.index().slots[kind].stack)))

    def active(self, kind: Kind, make: Callable[[Bundle], Model]) -> Model:
        """The newest bundle for rooms or traffic that still works. A damaged file must not stop the gateway."""
        for bundle_id in reversed(self.index().slots[kind].stack):
            if not self.is_machine(bundle_id) and (model := self.load(bundle_id, make)) is not None:
                return model
        return make(load_bundle(starter_path(kind)))

    def sensor_model(self) -> SensorModel:
        """The room model in use, with the machines' models."""
        machines = [self.load(name, MachineModel) for name in self.in_use("sensors") if self.is_machine(name)]
        return self.active("sensors", lambda bundle: SensorModel(bundle, list(filter(None, machines))))

    def load(self, bundle_id: str | None, make: Callable[[Bundle], Model]) -> Model | None:
        if not bundle_id or self.is_retired(bundle_id):
            return None
        try:
            return make(load_bundle(self.path(bundle_id)))
        except (BundleError, OSError) as error:
            log.error("The model %s cannot be used: %s", bundle_id, error)
            return None

    def is_usable(self, bundle_id: str) -> bool:
        manifest = self._manifest(bundle_id)
        return manifest is not None and manifest.feature_set not in RETIRED_FEATURE_SETS

    def is_retired(self, bundle_id: str) -> bool:
        """Whether it is sound, but made for features that this version no longer has."""
        manifest = self._manifest(bundle_id)
        return manifest is not None and manifest.feature_set in RETIRED_FEATURE_SETS

    def is_machine(self, bundle_id: str) -> bool:
        return self._job(bundle_id) is not None

    def due_for_promotion(self, now_ms: int) -> list[str]:
        """The ids of the models whose time in shadow is up."""
        slots = self.index().slots.values()
        return [slot.shadow for slot in slots if slot.shadow and slot.promotion_ms and slot.promotion_ms <= now_ms]

    def record(self, outcome: Outcome, bundle: Bundle | None = None, promotion_ms: int | None = None) -> None:
        """Records what became of a model, and puts `bundle` in use, or in shadow until `promotion_ms`."""
        with self._changing() as index:
            slot = next((slot for kind, slot in index.slots.items() if kind == outcome.kind), Slot())
            if bundle:
                bundle.save(self.path(bundle.id))
            old = slot.shadow
            if old and bundle and (outcome.result == "shadow" or self._job(old) == self._job(bundle.id)):
                slot.shadow = None
                if old != bundle.id:
                    reason = f"it was in shadow when {bundle.id} came"
                    index.outcomes.append(Outcome(outcome.time, outcome.kind, old, "dropped", reason))
            if outcome.result == "dropped" and outcome.bundle == old:
                slot.shadow = None
            index.outcomes = [*index.outcomes, outcome][-KEPT_OUTCOMES:]
            if outcome.bundle:  # one that came damaged may yet come whole
                slot.serial = max(slot.serial, outcome.serial or 0)
            if bundle and outcome.result == "shadow":
                slot.shadow = bundle.id
                slot.promotion_ms = promotion_ms
            if bundle and outcome.result == "installed":
                earlier = [bundle_id for bundle_id in slot.stack if bundle_id != bundle.id]
                same_job = [bundle_id for bundle_id in earlier if self._job(bundle_id) == self._job(bundle.id)]
                cleared = same_job[: 1 - KEPT_BUNDLES]
                slot.stack = [*(bundle_id for bundle_id in earlier if bundle_id not in cleared), bundle.id]
                slot.machines = {bundle_id: job for bundle_id in slot.stack if (job := self._job(bundle_id))}

    def postpone_promotion(self, kind: Kind, promotion_ms: int) -> None:
        with self._changing() as index:
            index.slots[kind].promotion_ms = promotion_ms

    def roll_back(self, kind: Kind | None, now_ms: int) -> Outcome:
        """Drops the model in shadow if there is one, and else the one in use."""
        with self._changing() as index:
            kind = kind or _last_changed(index)
            slot = index.slots[kind]
            if not slot.shadow and not slot.stack:
                raise VedetteError(f"the {kind} model is the starter, and there is none before it")
            dropped = slot.shadow or slot.stack.pop()
            slot.shadow = None
            same_job = [bundle_id for bundle_id in slot.stack if self._job(bundle_id) == self._job(dropped)]
            usable = [bundle_id for bundle_id in same_job if self.is_usable(bundle_id)]
            fallback = "the room model" if self.is_machine(dropped) else "the starter"
            reason = f"{usable[-1] if usable else fallback} is in use"
            if usable[-1:] != same_job[-1:]:
                reason += f", since {same_job[-1]} cannot be used"
            outcome = Outcome(now_ms, kind, dropped, "rolled back", reason)
            index.outcomes = [*index.outcomes, outcome][-KEPT_OUTCOMES:]
        return outcome

    def _newest_of_each_job(self, bundle_ids: list[str]) -> list[str]:
        newest = {self._job(bundle_id): bundle_id for bundle_id in bundle_ids}
        return [bundle_id for bundle_id in bundle_ids if bundle_id in newest.values()]

    def _manifest(self, bundle_id: str) -> Manifest | None:
        try:
            return load_bundle(self.path(bundle_id)).manifest
        except (BundleError, OSError):
            return None

    def _job(self, bundle_id: str) -> str | None:
        """None for a room or traffic model. A machine's model replaces only one of the same channels and machines."""
        manifest = self._manifest(bundle_id)
        if manifest is None:
            return self.index().slots["sensors"].machines.get(bundle_id)
        if "memories" not in manifest.calibration:
            return None
        job = [manifest.features.get("channels"), sorted(manifest.calibration.get("memories", ()))]
        return hashlib.sha256(msgspec.json.encode(job)).hexdigest()[:12]

    @contextmanager
    def _changing(self) -> Iterator[Index]:
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "index.lock"):
            index = self.index()
            yield index
            write_atomically(self.folder / "index.json", msgspec.json.encode(index))
            in_use = {self.path(name) for slot in index.slots.values() for name in [*slot.stack, slot.shadow] if name}
            for path in {*self.folder.glob(self.path("[0-9a-f]" * 12).name), *self.folder.glob(".*.draft")} - in_use:
                path.unlink()


def _last_changed(index: Index) -> Kind:
    """Among the kinds that have a model to drop."""
    candidates = [kind for kind, slot in index.slots.items() if slot.shadow or slot.stack]
    for outcome in reversed(index.outcomes):
        for kind in candidates:
            if outcome.result != "refused" and outcome.kind == kind:
                return kind
    return candidates[-1] if candidates else "sensors"
