"""Keeping the driver's files for a program that knows nothing of shadercache.

They are stored as a model is: a manifest under the program's name, which lists entries of files.
So whatever lists, prunes or ships models does the same for them.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from shadercache.backends import DriverFiles, driver_folder, is_capturable
from shadercache.cache import Manifest, ProgramEntry, ProgramRef, Store
from shadercache.compiler import Request
from shadercache.compiler.compile_pass import CompilePass, sharing_for
from shadercache.compiler.keys import device_key, digest_of, program_key
from shadercache.errors import DeviceError

_PART = "recording"
_PART_BYTES = 4 << 20


def recording_digest(name: str) -> str:
    """It stands where a model has the digest of its content."""
    return digest_of("exec", name)


class Recording:
    """`restore`, start the program while `folder` is attached, and `save` when it has ended."""

    def __init__(self, cache_folder: Path, name: str, request: Request) -> None:
        """A worker identifies the device, so that this process holds none beside the program."""
        self._cache_folder, self._name, self._digest = cache_folder, name, recording_digest(name)
        request = replace(request, workers=min(request.workers, 1))
        with self._store() as store, CompilePass(store, request, here=False) as probe:
            device, self._identity = probe.device, probe.identity
        if not is_capturable(device):
            raise DeviceError(f"the machine code of {device.driver} cannot be captured")
        self._key = digest_of(self._digest, device_key(self._identity))
        self._restored: dict[str, bytes] = {}
        self.folder = driver_folder("exec")

    def restore(self) -> None:
        with self._store() as store:
            manifest = self._manifest(store)
            sharing = sharing_for(store)
            if sharing and not manifest:
                manifest = sharing.fetch_manifest(self._identity, self._key)
            if not manifest:
                return
            parts = {ref: store.program(self._identity.backend, ref) for ref in manifest.programs}
            if sharing:
                missing = [ref for ref, part in parts.items() if not part]
                parts.update(sharing.fetch_programs(self._identity, missing))
            store.put_manifest(manifest)
        for part in filter(None, parts.values()):
            self._restored |= part.files
        self.folder.put(self._restored)

    def save(self) -> None:
        files = self.folder.take()
        new = {name: files[name] for name in files if files[name] != self._restored.get(name)}
        parts = [self._part(files) for files in _split(new)]
        if not parts:
            return
        with self._store() as store:
            # What this run compiled stands in for any part that had been lost.
            earlier = manifest.programs if (manifest := self._manifest(store)) else ()
            kept = [ref for ref in earlier if store.program(self._identity.backend, ref)]
            refs = tuple(dict.fromkeys([*kept, *(ProgramRef(p.name, p.key) for p in parts)]))
            whole = Manifest(self._name, self._key, self._digest, self._identity, refs, "exec")
            store.put_all([*parts, whole])
            if sharing := sharing_for(store):
                sharing.upload(parts)

    def _store(self) -> Store:
        """It is closed while the program runs, which may be for weeks."""
        return Store(self._cache_folder, optional=True)

    def _manifest(self, store: Store) -> Manifest | None:
        return next((m for m in store.manifests(self._digest) if m.key == self._key), None)

    def _part(self, files: DriverFiles) -> ProgramEntry:
        """A list of the files stands for the source, which only the driver has seen."""
        listing = "".join(f"{hashlib.sha256(files[n]).hexdigest()}  {n}\n" for n in files)
        return ProgramEntry(
            name=_PART,
            key=program_key(listing, self._identity),
            source=listing,
            identity=self._identity,
            compile_seconds=0.0,
            primed=False,
            files=files,
        )


def _split(files: DriverFiles) -> Iterator[DriverFiles]:
    """A game's shaders may be far more than one entry can hold."""
    part: dict[str, bytes] = {}
    size = 0
    for name in sorted(files):
        if part and size + len(files[name]) > _PART_BYTES:
            yield part
            part, size = {}, 0
        part[name] = files[name]
        size += len(files[name])
    if part:
        yield part
