"""Mesa's cache: a file for each thing that it compiles, named by a hash.

Mesa looks for that file before it compiles. So putting files in its folder restores a program, even
while the device is open, and any file that appears is proof of a compile.
"""

import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shadercache.backends.driver_cache.interface import (
    Build,
    DriverCache,
    DriverFiles,
    Job,
    Traits,
    write_file,
)
from shadercache.backends.interface import Backend
from shadercache.device import AdoptedDevice, Device, Shader
from shadercache.system.scratch import PREFIX

_FOLDER = "mesa_shader_cache"
_FILE = re.compile(r"[0-9a-f]{2}/[0-9a-f]{16,128}")
# Mesa's writers, and radeonsi's compilers, which may still be about to give them something.
_WRITERS = re.compile(rb"disk\$|:sh\d+$")
_LONGEST_WRITE_SECONDS = 20.0  # on a busy machine, its writers get a hundredth of a core
_OUT_OF_REACH = (
    "the driver keeps nothing in shadercache's folder: "
    "it has no disk cache, or the application started it first"
)
_NO_CACHE = "the application started the driver with no disk cache"
# Given a new number, no driver has seen it. It needs no rewrite, which is slow to import.
_PROBE_WGSL = """@group(0) @binding(0) var<storage> x: u32;
@group(0) @binding(1) var<storage, read_write> y: u32;
@compute @workgroup_size(1) fn main() { if x == NUMBERu { y = x; } }"""
_PROBE_GLSL = """#version 430
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer X { uint x; };
layout(std430, binding = 1) buffer Y { uint y; };
void main() { if (x == NUMBERu) y = x; }"""


class MesaCache(DriverCache):
    def __init__(self, backend: Backend, folder: Path | None) -> None:
        super().__init__(backend, folder)
        self._own = folder if folder and _is_in_use(folder) else None
        self._is_adopted = isinstance(backend.device, AdoptedDevice)
        if self._is_adopted:
            self._hosts = _folder_in_use(backend)
        else:
            others = (
                x
                for x in _mapped_folders()
                if x.name == _FOLDER and not x.parent.name.startswith(PREFIX)
            )
            self._hosts = None if self._own else next(others, None)
        self._seen: dict[str, bytes] = {}
        self._looking = threading.Lock()
        # Nothing can be added to a database or a single file, but its size tells a hit.
        self._is_database = bool(self._hosts and self._hosts.name != _FOLDER)
        reachable = bool(self._own or self._hosts)
        self.traits = Traits(
            # llvmpipe and lavapipe generate code at the first dispatch, one program at a time.
            compiles_at_link=not backend.device.software,
            restores_while_open=reachable and not self._is_database,
            # Compiling on the host's software device would hold up its drawing.
            captures_here=not self._hosts
            or self._is_database
            or (self._is_adopted and not backend.device.software),
            problem=None if reachable else _NO_CACHE if self._is_adopted else _OUT_OF_REACH,
        )

    @staticmethod
    def recognises(device: Device) -> bool:
        """On Windows, Mesa would not see variables that this process sets."""
        return sys.platform != "win32" and "Mesa" in device.driver

    @staticmethod
    def variables(folder: Path | None) -> dict[str, str]:
        if folder is None:
            # Mesa's own folder is likely to be on the same full disk, which would kill the process.
            return {"MESA_SHADER_CACHE_DISABLE": "true"}
        wanted = {
            "MESA_SHADER_CACHE_DIR": str(folder),
            "MESA_SHADER_CACHE_DISABLE": "false",
            "MESA_SHADER_CACHE_MAX_SIZE": "1G",
            "MESA_DISK_CACHE_MULTI_FILE": "1",
            "MESA_DISK_CACHE_SINGLE_FILE": "0",
            "MESA_DISK_CACHE_DATABASE": "0",
        }
        if not os.environ.get("XDG_RUNTIME_DIR"):
            # Without one, Mesa complains on stderr or fails. It would also complain of a long path
            # as it looks there for a Wayland display.
            wanted["XDG_RUNTIME_DIR"] = str(folder)
            wanted["WAYLAND_DISPLAY"] = os.environ.get("WAYLAND_DISPLAY") or os.devnull
        return wanted

    @staticmethod
    def restore(folder: Path, files: DriverFiles) -> None:
        for name in filter(_FILE.fullmatch, files):
            write_file(folder / _FOLDER / name, files[name])

    @staticmethod
    def collect(folder: Path, known: Container[str] = ()) -> dict[str, bytes]:
        wait_for_writes()
        return {name: p.read_bytes() for name, p in _paths(folder).items() if name not in known}

    @staticmethod
    def startup_files(folder: Path) -> DriverFiles:
        return MesaCache.collect(folder) if _is_in_use(folder) else {}

    def build(self, jobs: Sequence[Job], threads: int) -> Iterator[Build]:
        if (folder := self._own) is None:
            yield from self._on_threads(self._build_for_host, jobs, threads)
            return
        # An empty folder makes the driver write again any code that an earlier program shares,
        # so that each entry is complete by itself.
        for batch in [jobs] if threads > 1 else [[job] for job in jobs]:
            _empty(folder)
            yield from self._on_threads(lambda job: self._capture(folder, job), batch, threads)
        _empty(folder)

    def _capture(self, folder: Path, job: Job) -> Build:
        """Beside other threads, a program also gets the files that they write meanwhile."""
        with self._looking:
            earlier = _paths(folder)
        offered = {name: x for name, x in (job.files or {}).items() if _FILE.fullmatch(name)}
        self.restore(folder, offered)
        build = self._build_one(job)
        with self._looking:
            files = self.collect(folder, earlier)
            self._seen |= files
        if build.error:
            return build
        if offered and files == offered:
            return replace(build, hit=True)
        # With no file, the driver has reused an earlier program's code, or it has no disk cache.
        if not (files := files or dict(self._seen)):
            return replace(build, hit=None, primed=True, files={})
        return replace(build, files=files | self._binary_of(job.shader))

    def _build_for_host(self, job: Job) -> Build:
        """A hit can be told in the host's folder, but a new file there may be another program's.

        Such files are kept only for the host's own device, whose settings a worker may not share.
        """
        if not (hosts := self._hosts):
            return self._build_one(job)
        if job.files and not self._is_database:
            _offer(hosts, job.files)
        before = _state(hosts)
        build = self._build_one(job)
        after = _state(hosts)
        hit = job.files is not None and after == before
        if hit or build.error or not self._is_adopted:
            return replace(build, hit=hit)
        files = dict(job.files or {})
        for path in _added(hosts, before, after):
            with suppress(OSError):
                files[f"{path.parent.name}/{path.name}"] = path.read_bytes()
        return replace(build, files=files, primed=not files)


def wait_for_writes() -> None:
    """Mesa writes from threads of low priority, and has no call that waits for them."""
    deadline = time.monotonic() + _LONGEST_WRITE_SECONDS
    while _is_writing() and time.monotonic() < deadline:
        time.sleep(0.001)


def _is_writing() -> bool:
    """This runs after every program, over every thread, so it does without pathlib."""
    with suppress(OSError), os.scandir("/proc/self/task") as threads:
        for thread in threads:
            with suppress(OSError), open(f"{thread.path}/stat", "rb", 0) as status:  # noqa: PTH123
                name, _, fields = status.read(128).rpartition(b") ")
                if _WRITERS.search(name) and not fields.startswith(b"S"):
                    return True
    return False


def _is_in_use(folder: Path) -> bool:
    """Mesa makes an index in the folder that it uses, which is not ours if the host started it."""
    return (folder / _FOLDER / "index").exists()


def _paths(folder: Path) -> dict[str, Path]:
    named = ((f"{path.parent.name}/{path.name}", path) for path in (folder / _FOLDER).glob("??/*"))
    return {name: path for name, path in named if _FILE.fullmatch(name)}


def _empty(folder: Path) -> None:
    for path in _paths(folder).values():
        path.unlink()
        with suppress(OSError):
            path.parent.rmdir()


def _mapped_folders() -> list[Path]:
    """Find the folders of this process's drivers. Each maps an index in its own."""
    with suppress(OSError):
        mappings = os.fsdecode(Path("/proc/self/maps").read_bytes())
        paths = re.findall(rf" (/.*/{_FOLDER}(?:_db|_sf/.*)?)/index$", mappings, re.MULTILINE)
        return list(map(Path, dict.fromkeys(paths)))
    return []


def _folder_in_use(backend: Backend) -> Path | None:
    """Find the folder that changes when this device compiles.

    A mapped folder may be another driver's, and its silence would then pass for a hit.
    """
    before = {folder: _state(folder) for folder in _mapped_folders()}
    if before:
        number = str(1 + int.from_bytes(os.urandom(4)) // 2)
        wgsl, glsl = (text.replace("NUMBER", number) for text in (_PROBE_WGSL, _PROBE_GLSL))
        backend.build(Shader("probe", wgsl, 4, (True,)), source=glsl)
    for folder, earlier in before.items():
        if (after := _state(folder)) != earlier:
            for path in _added(folder, earlier, after):  # the probe's, of no further use
                with suppress(OSError):
                    path.unlink()
            return folder
    return None


def _added(hosts: Path, before: dict[str, int], after: dict[str, int]) -> list[Path]:
    """Return the programs' files that were written between two states of a folder."""
    latest, added = max(before.values(), default=0), []
    for name, _ in after.items() - before.items():
        for path in (hosts / name).glob("*"):
            with suppress(OSError):
                if _FILE.fullmatch(f"{name}/{path.name}") and path.stat().st_mtime_ns > latest:
                    added.append(path)
    return added


def _offer(hosts: Path, files: DriverFiles) -> None:
    """Add files to Mesa's own folder. Other processes read it, so each file appears whole."""
    for name in filter(_FILE.fullmatch, files):
        path = hosts / name
        with suppress(OSError):
            if not (path.exists() and path.read_bytes() == files[name]):
                path.parent.mkdir(mode=0o700, exist_ok=True)
                with tempfile.NamedTemporaryFile(
                    dir=path.parent, suffix=".tmp", delete=False
                ) as partial:
                    partial.write(files[name])
                Path(partial.name).replace(path)


def _state(hosts: Path) -> dict[str, int]:
    """Return what changes whenever a program is added. Listing all their files could take long."""
    wait_for_writes()
    if hosts.name != _FOLDER:
        return {str(x): x.stat().st_size for x in hosts.rglob("*") if x.suffix in (".db", ".foz")}
    with os.scandir(hosts) as entries:
        return {each.name: each.stat().st_mtime_ns for each in entries if each.is_dir()}
