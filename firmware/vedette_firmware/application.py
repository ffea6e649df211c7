"""The node's application as files: for flashing, and for sending over the air."""

import hashlib
import re
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from vedette_firmware.errors import FirmwareError

FIRST_FOLDER = "app-a"
FIXED_FILES = ("main.py", "launcher.mpy")  # outside the application's folder; only flashing writes them
MAX_BYTES = 256 * 1024  # of all sources; a board has no heap for a third of that
BUILD_DIGITS = 12
_VERSION_FILE = "version"

Files = dict[str, bytes]


def application_sources(root: Path | None = None) -> Files:
    """The MicroPython sources under `root`; by default those of the installed package, or from beside it."""
    package = Path(__file__).parent
    root = root or (package / "_node" if (package / "_node").is_dir() else package.parent / "node")
    if not (root / "app.py").is_file():
        raise FirmwareError(f"{root} holds no app.py; name a copy of the folder firmware/node")
    paths = sorted(root.rglob("[!.]*.py"))
    if sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise FirmwareError(f"{root} holds over {MAX_BYTES // 1024} KB of Python, which no node could load")
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def compile_sources(sources: Files) -> Files:
    """As bytecode, which a board loads without the memory that compiling takes."""
    import mpy_cross

    files = {}
    with TemporaryDirectory() as scratch:
        source = Path(scratch, "source.py")
        target = Path(scratch, "target.mpy")
        for name, text in sources.items():
            if name == "main.py":  # MicroPython looks for this one as source
                files[name] = text
                continue
            source.write_bytes(_without_declarations(text.removeprefix(b"\xef\xbb\xbf")))
            module = name.removesuffix(".py").replace("/", ".")  # for tracebacks: a text that a board holds anyway
            compiler = mpy_cross.run("-s", module, "-o", str(target), str(source), stderr=subprocess.PIPE, text=True)
            _, complaint = compiler.communicate()
            if compiler.returncode:
                cause = " ".join(complaint.replace(str(source), name).split())
                raise FirmwareError(f"mpy-cross could not compile {name}: {cause}")
            files[name.removesuffix(".py") + ".mpy"] = target.read_bytes()
    return files


def _without_declarations(source: bytes) -> bytes:
    """Imports that only the type checker and the compiler need would cost heap. Lines keep their numbers."""
    source = re.sub(rb"(?m)^TYPE_CHECKING = False(\r?\n)if TYPE_CHECKING:", rb"\1if False:", source)
    return re.sub(rb"(?m)^from micropython import const(?=\r?$)", b"", source)


@cache
def own_bytecode() -> Files:
    return compile_sources(application_sources())


def replaceable(files: Files) -> Files:
    """The content of an application's folder, with a file that names its version and its build."""
    inside = {name: content for name, content in files.items() if name not in FIXED_FILES}
    return inside | {_VERSION_FILE: f"{version('vedette')} {checksum(inside)[:BUILD_DIGITS]}".encode()}


def build_of(folder: Files) -> str:
    return folder[_VERSION_FILE].decode().split()[1]


def checksum(folder: Files) -> str:
    """As node/updating/folder.py works it out."""
    names = sorted(folder, key=lambda name: name.split("/"))
    return hashlib.sha256(b"".join(name.encode() + folder[name] for name in names)).hexdigest()


def on_board(files: Files) -> Files:
    """By their paths on a freshly flashed board."""
    fixed = {name: content for name, content in files.items() if name in FIXED_FILES}
    return fixed | {f"{FIRST_FOLDER}/{name}": content for name, content in replaceable(files).items()}


def compiled_application() -> Files:
    return on_board(own_bytecode())


def compiled_update(root: Path | None = None) -> Files:
    """What is sent over the air. It is compiled anew, since Vedette may have been upgraded under a running gateway."""
    return replaceable(compile_sources(application_sources(root)))
