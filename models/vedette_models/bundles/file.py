"""A bundle is a zip archive of a JSON manifest, an ONNX network and test vectors. Nothing in it is pickled."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from vedette_models.arrays import Floats
from vedette_models.errors import BundleError
from vedette_models.files import write_atomically

FORMAT = 1
MAX_BYTES = 100_000_000  # packed or unpacked; the paper preset is about 30 MB
MAX_MANIFEST_BYTES = 40_000_000  # a machine's memory takes about 20 KB a channel
MAX_MEMBERS = 1000
_MEMBER_SIGNATURE = b"PK\x01\x02"

Kind = Literal["sensors", "traffic"]
Part = TypeVar("Part")


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    kind: Kind
    feature_set: str  # names the code that makes the network's input
    features: dict[str, Any]  # that code's parameters: channels, columns, scalers
    architecture: dict[str, Any]
    calibration: dict[str, Any]  # turns the network's output into decisions
    training: dict[str, Any]  # how it was made: data, seed, settings, losses


class _Version(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    network: bytes
    test_inputs: Floats
    test_outputs: list[Floats]  # what torch gave for `test_inputs`

    def part(self, name: Literal["features", "architecture", "calibration"], shape: type[Part]) -> Part:
        """One section of the manifest, checked against the record that its reader expects."""
        try:
            return msgspec.convert(getattr(self.manifest, name), shape)
        except msgspec.ValidationError as error:
            raise BundleError(f"the bundle's {name} section is not valid: {error}") from error

    def to_bytes(self) -> bytes:
        vectors = io.BytesIO()
        np.savez(vectors, self.test_inputs, *self.test_outputs)
        members = {
            "manifest.json": msgspec.json.format(msgspec.json.encode(self.manifest)),
            "network.onnx": self.network,
            "vectors.npz": vectors.getvalue(),
        }
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return packed.getvalue()

    def save(self, path: Path) -> None:
        write_atomically(path, self.to_bytes())

    @property
    def id(self) -> str:
        """A short name that changes whenever the model's behaviour can."""
        return hashlib.sha256(self.network + msgspec.json.encode(self.manifest)).hexdigest()[:12]


def parse_bundle(content: bytes) -> Bundle:
    try:
        members = _unpacked(content)
        manifest = members["manifest.json"]
        if len(manifest) > MAX_MANIFEST_BYTES:
            raise ValueError(f"its manifest is larger than {MAX_MANIFEST_BYTES // 10**6} MB")
        version = msgspec.json.decode(manifest, type=_Version).format
        if version != FORMAT:
            raise BundleError(f"the bundle has format {version}, and this Vedette reads format {FORMAT}")
        inputs, *outputs = map(_as_array, _unpacked(members["vectors.npz"]).values())
        return Bundle(msgspec.json.decode(manifest, type=Manifest), members["network.onnx"], inputs, outputs)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, ValueError, RuntimeError, MemoryError) as error:
        raise BundleError(f"not a Vedette bundle, or a damaged one ({error})") from error


def load_bundle(path: Path) -> Bundle:
    try:
        _refuse_oversized(path.stat().st_size)
        with path.open("rb") as file:  # a device has no size, and may have no end
            content = b"".join(islice(iter(partial(file.read, 10**6), b""), MAX_BYTES // 10**6 + 1))
        _refuse_oversized(len(content))
        return parse_bundle(content)
    except BundleError as error:
        raise BundleError(f"{path}: {error}") from error


def starter_path(kind: Kind) -> Path:
    """The bundle that ships with the package."""
    return Path(__file__).with_name("starter") / f"{kind}.bundle"


def _unpacked(content: bytes) -> dict[str, bytes]:
    """No more is unpacked than a member claims to hold. If it holds more, its checksum fails."""
    if content.count(_MEMBER_SIGNATURE) > MAX_MEMBERS:  # each one's entry would take memory
        raise ValueError("it holds too many files")
    members = {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _refuse_oversized(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others cannot be held back
                raise ValueError(f"{member.filename[:40]!r} is not packed with deflate")
            with archive.open(member) as file:
                members[member.filename] = file.read(member.file_size + 1)
    return members


def _as_array(content: bytes) -> Floats:
    """numpy's own loader would first reserve whatever the header claims."""
    file = io.BytesIO(content)
    np.lib.format.read_magic(file)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(file)
    flat = np.frombuffer(content, dtype, offset=file.tell())  # which refuses Python objects
    return flat.reshape(shape, order="F" if is_fortran else "C").copy()


def _refuse_oversized(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise BundleError(f"the bundle holds {n_bytes // 10**6} MB, and the limit is {MAX_BYTES // 10**6} MB")
