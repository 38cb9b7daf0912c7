"""A bundle is an uncompressed ZIP file: a manifest, its signature, and the members listed."""

import hashlib
import io
import json
import re
import struct
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from shadercache.cache.transfer.names import LARGEST_ENTRY, kind_of
from shadercache.cache.transfer.signatures import RefusedError, Signer

_FORMAT = 1
_MANIFEST, _SIGNATURE = "manifest.json", "manifest.seal"
_WEIGHTS = re.compile(r"weights/[0-9a-f]{64}")
_BEGINNING = re.compile(rb'manifest\.json\{\n "format": \d+,\n "members": ')
_MOST_MEMBERS = 20_000
_LARGEST_INDEX = 8 << 20
_MOST_ENTRY_BYTES = 1 << 30
_HEADER_BYTES = 30
_PIECE_BYTES = 1 << 20
# zipfile has no one error for a garbled file.
_GARBLED = (zipfile.BadZipFile, EOFError, NotImplementedError, OverflowError, struct.error)


def write(file: IO[bytes], members: Mapping[str, bytes | memoryview], signer: Signer) -> None:
    """The result depends on the members and the key, and on nothing else."""
    members = dict(sorted(members.items()))
    _require_limits({name: len(content) for name, content in members.items()})
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    manifest = json.dumps({"format": _FORMAT, "members": digests}, indent=1).encode()
    whole = {_MANIFEST: manifest, _SIGNATURE: signer.sign(_MANIFEST, manifest), **members}
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in whole.items():
            header = zipfile.ZipInfo(name)  # dated 1980
            header.create_system, header.external_attr = 3, 0o100644 << 16  # whatever the platform
            header.file_size = len(content)
            with archive.open(header, "w") as member:
                member.write(content)


def is_replaceable(path: Path) -> bool:
    """Whether a file is empty or begins as a bundle does. Other ZIP files have manifests too."""
    with path.open("rb") as file:
        start = file.read(256)
    return not start or bool(_BEGINNING.match(start, _HEADER_BYTES))


class Reader:
    """It yields only what the signed manifest lists, and uses no member's name as a path."""

    def __init__(self, archive: zipfile.ZipFile, file_size: int, signer: Signer) -> None:
        self._archive = archive
        headers = archive.infolist()
        sizes = {header.filename: header.file_size for header in headers}
        if not (_MANIFEST in sizes and _SIGNATURE in sizes):
            raise RefusedError("is a ZIP file, but has no manifest and signature")
        if any(h.compress_type != zipfile.ZIP_STORED or h.flag_bits & 1 for h in headers):
            raise RefusedError("has compressed or encrypted members, which `export` never writes")
        if len(sizes) != len(headers) or sum(sizes.values()) > file_size:
            raise RefusedError("is damaged: its members repeat, or claim more bytes than it has")
        if any(not 0 <= header.header_offset < file_size for header in headers):
            raise RefusedError("is damaged: a member lies outside it")
        manifest = archive.read(_MANIFEST)
        listing = _parse(manifest)
        signer.verify(_MANIFEST, manifest, archive.read(_SIGNATURE))
        del sizes[_MANIFEST], sizes[_SIGNATURE]
        for name in sizes.keys() | listing.keys():
            if not (kind_of(name) or _WEIGHTS.fullmatch(name)):
                raise RefusedError(f"has a member that is no cache entry: {name[:100]!r}")
        if sizes.keys() != listing.keys():
            raise RefusedError("is damaged: its members are not those that its manifest lists")
        _require_limits(sizes)
        self._digests = listing
        self.entries = [name for name in sizes if kind_of(name)]
        self.weights = [name for name in sizes if not kind_of(name)]

    def pieces(self, name: str) -> Iterator[memoryview]:
        """A member's content. If it is wrong, that is raised before the iteration ends."""
        digest = hashlib.sha256()
        with self._archive.open(name) as member:
            while piece := member.read(_PIECE_BYTES):
                digest.update(piece)
                yield memoryview(piece)
        if digest.hexdigest() != self._digests[name]:
            raise RefusedError(f"was altered: {name} is not what its manifest lists")


@contextmanager
def reading(path: Path, signer: Signer) -> Iterator[Reader]:
    with _Rationed(io.FileIO(path)) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield Reader(archive, path.stat().st_size, signer)
        except (*_GARBLED, UnicodeDecodeError) as error:
            raise RefusedError(f"is damaged, cut short or not a bundle ({error})") from error


class _Rationed(io.BufferedReader):
    """zipfile reads its directory in one call, however large the file says that it is."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _LARGEST_INDEX:
            raise RefusedError(f"is oversized: its index passes {_LARGEST_INDEX >> 20} MiB")
        return super().read(size)


def _parse(manifest: bytes) -> dict[str, object]:
    try:
        fields = json.loads(manifest)
        version = fields["format"]
        if version == _FORMAT:
            return {**fields["members"]}
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise RefusedError("is damaged: its manifest cannot be read") from error
    raise RefusedError(f"has format {version!r:.20}, and this shadercache reads only {_FORMAT}")


def _require_limits(sizes: Mapping[str, int]) -> None:
    """Entries are held in memory until all have been checked. Weights are streamed."""
    entries = [size for name, size in sizes.items() if not _WEIGHTS.fullmatch(name)]
    if len(sizes) > _MOST_MEMBERS:
        raise RefusedError(f"is oversized: it has more than {_MOST_MEMBERS} members")
    if max(entries, default=0) > LARGEST_ENTRY:
        raise RefusedError(f"is oversized: an entry passes {LARGEST_ENTRY >> 20} MiB")
    if sum(entries) > _MOST_ENTRY_BYTES:
        raise RefusedError(f"is oversized: its entries pass {_MOST_ENTRY_BYTES >> 30} GiB")
