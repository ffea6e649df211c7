"""The state folder: everything that one gateway keeps."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vedette_models.errors import VedetteError

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from vedette_gateway.settings.schema import Settings


@dataclass(frozen=True)
class State:
    path: Path

    @classmethod
    def at(cls, path: Path | None) -> "State":
        from platformdirs import user_data_path

        return cls((path or user_data_path("vedette")).expanduser().absolute())

    @property
    def database(self) -> Path:
        return self.path / "vedette.sqlite"

    @property
    def settings_file(self) -> Path:
        return self.path / "vedette.toml"

    @property
    def keys(self) -> Path:
        return self.path / "keys"

    @property
    def broker(self) -> Path:
        return self.path / "broker"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def requests(self) -> Path:
        return self.path / "requests"

    @property
    def live_file(self) -> Path:
        """What the running daemon says of itself."""
        return self.path / "live.json"

    def create(self) -> "State":
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        self.keys.mkdir(0o700, exist_ok=True)
        return self

    def existing(self) -> "State":
        if not self.database.exists():
            raise VedetteError(f"no gateway has run in {self.path}; start one, or name its folder with --state")
        return self

    def settings(self) -> "Settings":
        """The file's, damaged or not. `store/last_good.py` has those to go by."""
        from vedette_gateway.settings.load import load_settings
        from vedette_gateway.settings.schema import Settings

        return load_settings(self.settings_file) if self.settings_file.exists() else Settings()

    def lock(self) -> "BaseFileLock":
        """Held by the daemon for as long as it runs. The caller releases it."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / "gateway.lock", timeout=1, mode=0o600)
        try:
            lock.acquire()
        except Timeout:
            raise VedetteError(f"a gateway is already running in {self.path}") from None
        return lock

    def live(self) -> dict[str, Any]:
        if not (self.is_running() and self.live_file.exists()):
            return {}
        return dict(json.loads(self.live_file.read_bytes()))

    def is_running(self) -> bool:
        path = self.path / "gateway.lock"
        if os.name != "posix" or not path.exists():
            return False
        import fcntl  # not filelock, which takes longer to import than `vedette status` to run

        with path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False
