"""Keeping the driver's files for a program that knows nothing of shadercache.

They are stored as a model is: a manifest under the program's name, which lists entries of files.
So whatever lists, prunes or ships models does the same for them.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from shadercache.backends.driver_cache import DriverFiles, DriverFolder, driver_folder, kind_of
from shadercache.cache import Manifest, ProgramEntry, ProgramRef, Store
from shadercache.compiler import Request
from shadercache.compiler.compile_pass import remote_for
from shadercache.compiler.keys import device_key, digest_of, program_key
from shadercache.compiler.scheduler import probe
from shadercache.errors import DeviceError

_PART = "recording"
_PART_BYTES = 4 << 20


def recording_digest(name: str) -> str:
    """Return what stands where a model has the digest of its content."""
    return digest_of("exec", name)


class ExecCache:
    """`restore`, start the program while `folder` is in force, and `save` when it has ended."""

    def __init__(self, cache_folder: Path, name: str, request: Request) -> None:
        self._cache_folder, self._name, self._digest = cache_folder, name, recording_digest(name)
        info = probe(request.backend, request.device)
        self._device, self._identity = info.device, info.identity
        self._key = digest_of(self._digest, device_key(self._identity))
        self._restored: dict[str, bytes] = {}
        # Any other driver that the program uses is left with its own cache.
        self.folder = DriverFolder(driver_folder("exec").path, [kind_of(info.device)])
        self.folder.restore({})
        if info.traits.problem or not self.folder.variables():
            raise DeviceError(f"the machine code of {info.device.driver} cannot be captured")

    def restore(self) -> None:
        with self._store() as store:
            manifest = self._manifest(store)
            remote = remote_for(store)
            if remote and not manifest:
                manifest = remote.fetch_manifest(self._identity, self._key)
            if not manifest:
                return
            parts = {ref: store.program(self._identity.backend, ref) for ref in manifest.programs}
            if remote:
                missing = [ref for ref, part in parts.items() if not part]
                parts.update(remote.fetch_programs(self._identity, missing))
            store.put_manifest(manifest)
        # Shared files from two machines cannot be merged, and this way the larger set wins.
        for part in sorted(filter(None, parts.values()), key=lambda part: _size(part.files)):
            self._restored |= part.files
        self.folder.restore(self._restored)

    def save(self) -> None:
        files, shared = self.folder.collect(self._device), self.folder.shared_files(self._device)
        new = {name: files[name] for name in files if files[name] != self._restored.get(name)}
        if not new:
            return
        parts = list(map(self._part, [shared] if shared else _split(new)))
        with self._store() as store:
            # What this run compiled stands in for any part that had been lost.
            earlier = manifest.programs if (manifest := self._manifest(store)) else ()
            kept = [r for r in earlier if not shared and store.program(self._identity.backend, r)]
            refs = tuple(dict.fromkeys([*kept, *(ProgramRef(p.name, p.key) for p in parts)]))
            whole = Manifest(self._name, self._key, self._digest, self._identity, refs, "exec")
            store.put_all([*parts, whole])
            if remote := remote_for(store):
                remote.upload(parts)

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


def _size(files: DriverFiles) -> int:
    return sum(map(len, files.values()))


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
