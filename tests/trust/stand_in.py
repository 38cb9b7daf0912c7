"""Importing this disguises Mesa's software drivers as the driver that `STAND_IN` names.

It tests shadercache's side, and says nothing about a real driver. Mesa keeps its own cache beneath,
so that what a compile costs is the stand-in's to decide.

`nvidia` behaves as that driver was measured to: it compiles as it links, on any number of threads,
and appends to one pair of files, of which a second process gets its own. Where nothing was measured
it is unhelpful: it reads the files once, and OpenGL reads its variables at the first program.
Its files may be written only at exit, before Python's other exit handlers or after them.
`own` keeps its code out of sight, and `binaries` has it only in OpenGL's program binaries.
"""

import atexit
import ctypes
import fcntl
import hashlib
import itertools
import os
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from shadercache.backends import selection
from shadercache.backends.driver_cache import MesaCache, NvidiaCache
from shadercache.backends.gl.backend import OpenGlBackend
from shadercache.backends.wgpu.backend import WebGpuBackend

KIND, *QUIRKS = os.environ["STAND_IN"].split()
COMPILE_SECONDS = 1.0 if KIND == "binaries" else 0.3
HEADER = b"\n" * 32

# Variables that are set with `putenv` are not in `os.environ`.
_getenv = ctypes.CDLL(None).getenv
_getenv.restype = ctypes.c_char_p


def _variable(name):
    return None if "ignores-variables" in QUIRKS else os.fsdecode(_getenv(name.encode()) or b"")


def _log(event, name):
    with Path(os.environ["STAND_IN_LOG"]).open("a") as log:
        print(event, name, os.getpid(), threading.get_ident(), file=log)


def _compile(shader):
    """Keep a core busy without the GIL."""
    _log("compile", shader.name)
    deadline = time.thread_time() + COMPILE_SECONDS
    while time.thread_time() < deadline:
        hashlib.pbkdf2_hmac("sha256", b"", b"", 5000)


class _Files:
    def __init__(self, api):
        root = _variable("__GL_SHADER_DISK_CACHE_PATH") or os.environ["XDG_CACHE_HOME"]
        name = _variable("__GL_SHADER_DISK_CACHE_APP_NAME") or "python"
        folder = Path(root, "GLCache", "0d1e", api)
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count():
            self._toc = (folder / f"{name}{number}.toc").open("a+b", buffering=0)
            try:
                fcntl.flock(self._toc, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                self._toc.close()
        self._bin = (folder / f"{name}{number}.bin").open("a+b", buffering=0)
        if not self._toc.tell():
            self._append(HEADER)
        self._toc.seek(0), self._bin.seek(0)
        self._known = set(self._toc.read().split()) & set(self._bin.read().split())

    def link(self, shader):
        key = hashlib.sha256(shader.wgsl.encode()).hexdigest().encode()
        if key not in self._known and "rejects-files" not in QUIRKS:
            self._known.add(key)
            _compile(shader)
            if "writes-at-exit" in QUIRKS:
                atexit.register(self._append, key + b"\n")
            elif "writes-last" in QUIRKS:
                _last.callback(self._append, key + b"\n")
            elif "indexes-last" in QUIRKS:
                self._bin.write(key + b"\n")
                _last.callback(self._toc.write, key + b"\n")
            else:
                self._append(key + b"\n")
        elif "rejects-files" in QUIRKS:
            _compile(shader)

    def _append(self, record):
        self._bin.write(record), self._toc.write(record)


_files, _starting, _last = {}, threading.Lock(), ExitStack()
atexit.register(_last.close)  # The first to be registered runs last, as a C library's would.


def _files_of(backend):
    with _starting:
        if backend not in _files:
            _files[backend] = _Files(backend)
        return _files[backend]


def _disguised(search):
    def disguised(backend):
        survey = search(backend)
        name = "NVIDIA" if KIND == "nvidia" else "Acme"
        devices = {"name": f"{name} GPU", "driver": f"{name} 580.1", "software": False}
        if (KIND, backend) == ("nvidia", "wgpu"):  # Through wgpu, not every card names its maker.
            devices |= {"name": "Tesla T4", "driver": "Vulkan 580.1"}
        adapters = [replace(a, device=replace(a.device, **devices)) for a in survey.adapters]
        return replace(survey, adapters=tuple(adapters))

    return disguised


def _opening(initialise):
    def opening(backend, *arguments):
        _log("open", "-")
        initialise(backend, *arguments)
        backend.identity = replace(backend.identity, device=backend.device.name)
        if "upgraded" in QUIRKS:
            backend.identity = replace(backend.identity, backend_version="99")
        if KIND == "nvidia" and backend.device.backend == "wgpu":
            _files_of("wgpu")

    return opening


def _linking(link):
    def linking(backend, shader, binary, source):
        if KIND == "nvidia":
            _files_of(backend.device.backend).link(shader)
        elif KIND == "binaries" and not binary:
            _compile(shader)
        return link(backend, shader, binary, source)

    return linking


selection._search = _disguised(selection._search)
for _backend in (OpenGlBackend, WebGpuBackend):
    _backend.__init__, _backend._link = _opening(_backend.__init__), _linking(_backend._link)
MesaCache.variables = staticmethod(lambda folder: {})
NvidiaCache.may_share_files = staticmethod(lambda: KIND == "nvidia")
