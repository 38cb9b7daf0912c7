"""The shader cache of NVIDIA's Linux driver, as its documentation describes it.

All of an application's programs share a few files, named after the driver, the GPU and the
application. They can be neither split nor merged, so they are captured and restored as one set.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_CONTROL_NODE = "/dev/nvidiactl"
_FILE = re.compile(r"GLCache(/\w[\w.-]*)+", re.ASCII)


def is_installed() -> bool:
    return os.access(_CONTROL_NODE, os.F_OK)


def variables(folder: Path) -> dict[str, str]:
    """They direct the driver to a folder, which must exist."""
    return {
        "__GL_SHADER_DISK_CACHE": "1",
        "__GL_SHADER_DISK_CACHE_PATH": str(folder),
        "__GL_SHADER_DISK_CACHE_SKIP_CLEANUP": "1",
        # Not documented. Where it is obeyed, a worker and any application share the files.
        "__GL_SHADER_DISK_CACHE_APP_NAME": "shadercache",
    }


def restore(folder: Path, files: Mapping[str, bytes]) -> None:
    """A file that is there is left alone, since the driver may have it open."""
    for name in filter(_FILE.fullmatch, files):
        if not (path := folder / name).exists():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(files[name])
            except OSError:
                with suppress(OSError):
                    path.unlink()


def holds_files(folder: Path) -> bool:
    return (folder / "GLCache").is_dir()


def collect(folder: Path) -> dict[str, bytes]:
    named = ((path.relative_to(folder).as_posix(), path) for path in folder.glob("GLCache/**/*"))
    return {name: p.read_bytes() for name, p in named if _FILE.fullmatch(name) and p.is_file()}
