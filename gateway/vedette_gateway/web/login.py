"""The page's one password, its sessions, and the limit on guessing."""

import hashlib
import hmac
import secrets
import threading
import time
from collections import deque
from pathlib import Path

from starlette.exceptions import HTTPException

from vedette_models.errors import VedetteError
from vedette_models.files import write_atomically

MIN_LENGTH = 10
SESSION_S = 30 * 86_400
MAX_SESSIONS = 100
GUESS_WINDOW_S = 900
GUESSES_PER_ADDRESS, GUESSES_IN_ALL = 5, 50
SALT_BYTES = 16


def password_file(keys: Path) -> Path:
    return keys / "web-password"


def set_password(keys: Path, password: str) -> None:
    if len(password) < MIN_LENGTH:
        raise VedetteError(f"the password needs at least {MIN_LENGTH} characters")
    salt = secrets.token_bytes(SALT_BYTES)
    write_atomically(password_file(keys), salt + _stretch(password, salt), secret=True)


def _stretch(password: str, salt: bytes) -> bytes:
    return hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=1)


class Login:
    """The file is read each time, so that a new password takes hold, and ends all sessions, at once."""

    def __init__(self, keys: Path) -> None:
        self._file = password_file(keys)
        self._sessions: dict[str, tuple[bytes, float]] = {}
        self._failures: deque[tuple[float, str]] = deque()
        self._one_at_a_time = threading.Lock()  # or guesses made together would all slip under the limit

    @property
    def is_set(self) -> bool:
        return self._file.exists()

    def check(self, password: str, address: str) -> bool:
        with self._one_at_a_time:
            while self._failures and self._failures[0][0] < time.monotonic() - GUESS_WINDOW_S:
                self._failures.popleft()
            n_own = sum(guesser == address for _, guesser in self._failures)
            if n_own >= GUESSES_PER_ADDRESS or len(self._failures) >= GUESSES_IN_ALL:
                raise HTTPException(
                    429, "Too many wrong passwords; try again in 15 minutes", {"Retry-After": str(GUESS_WINDOW_S)}
                )
            stored = self._file.read_bytes() if self.is_set else b""
            if hmac.compare_digest(_stretch(password, stored[:SALT_BYTES]), stored[SALT_BYTES:]):
                return True
            self._failures.append((time.monotonic(), address))
            return False

    def open_session(self) -> str:
        token = secrets.token_urlsafe(32)
        self._sessions = dict(list(self._sessions.items())[1 - MAX_SESSIONS :])
        self._sessions[token] = (self._file.read_bytes(), time.monotonic() + SESSION_S)
        return token

    def knows(self, token: str) -> bool:
        password, ends_s = self._sessions.get(token, (b"", 0))
        return time.monotonic() < ends_s and self.is_set and password == self._file.read_bytes()

    def close_session(self, token: str) -> None:
        self._sessions.pop(token, None)
