"""How commands reach the daemon from another process: a small file each, answered by another.

One that is left while the gateway is stopped is carried out when it starts. A `FileCommand` never waits, since the
file may be another by then. Nor does it need the store.
"""

import logging
import time
import uuid
from contextlib import suppress
from pathlib import Path

import msgspec

from vedette_gateway.commands.types import Command, Execute, FileCommand, Result
from vedette_gateway.state import State
from vedette_gateway.times import Clock
from vedette_models.errors import VedetteError
from vedette_models.files import write_atomically

log = logging.getLogger(__name__)

ANSWER_WITHIN_S = 60
POLL_S = 0.05
RESULT_SUFFIX = ".result"
_COMMAND: "msgspec.json.Decoder[Command]" = msgspec.json.Decoder(Command)


def send(state: State, command: Command) -> Result:
    """Raises the reason if the gateway does not carry it out."""
    request = state.requests / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.json"
    write_atomically(request, msgspec.json.encode(command))
    if isinstance(command, FileCommand):
        try:
            if not _is_taken(state, request, "so nothing has changed"):
                raise VedetteError("the gateway has stopped; run this again once it has started")
        finally:
            request.unlink(missing_ok=True)
    elif not _is_taken(state, request, "and will do this as soon as it can"):
        return Result("waiting")
    answer = request.with_suffix(RESULT_SUFFIX)
    if not answer.exists():
        return Result()
    result = msgspec.json.decode(answer.read_bytes(), type=Result)
    answer.unlink()
    raise VedetteError(result.reason)


def serve(folder: Path, execute: Execute, is_store_failing: bool = False) -> None:
    """Taking the request away says that it is done. Only an error leaves a file."""
    for request in sorted(folder.glob("[!.]*.json")):
        try:
            age_s = time.time() - request.stat().st_mtime
            command = _COMMAND.decode(request.read_bytes())
        except FileNotFoundError:  # its sender has taken it back
            continue
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            result = Result("unknown", f"the running gateway does not know this command; restart it ({error})")
        else:
            if is_store_failing and not isinstance(command, FileCommand):
                continue
            is_stale = isinstance(command, FileCommand) and abs(age_s) > ANSWER_WITHIN_S  # its sender was killed
            result = Result("refused", "the gateway came to this too late") if is_stale else execute(command)
        if result.is_error:
            log.warning("A command was not carried out: %s", result.reason)
            with suppress(OSError):  # on a full disk the log must do
                write_atomically(request.with_suffix(RESULT_SUFFIX), msgspec.json.encode(result))
        request.unlink(missing_ok=True)


def _is_taken(state: State, request: Path, if_unanswered: str) -> bool:
    """Waits for as long as the gateway runs."""
    clock = Clock()
    deadline_s = clock.monotonic_s() + ANSWER_WITHIN_S
    while request.exists():
        if not state.is_running():
            return False
        if clock.monotonic_s() > deadline_s:
            raise VedetteError(f"the gateway has not answered, {if_unanswered}; `vedette doctor` may say why")
        time.sleep(POLL_S)
    return True
