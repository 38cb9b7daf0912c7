"""`exec`. It prints nothing of its own unless something is wrong."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from shadercache.cli.options import Backend, CacheDir, DeviceName
from shadercache.cli.output import print_notice
from shadercache.errors import ShaderCacheError

if TYPE_CHECKING:
    from shadercache.tools.exec_cache import ExecCache

# Options end where the command begins, with or without a `--`.
SETTINGS = {"allow_interspersed_args": False}

_NOT_EXECUTABLE, _NOT_FOUND = 126, 127  # as in a shell


def exec_(
    command: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="After `--`, with its arguments.")
    ],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="Its name in the cache.")],
    backend: Backend = None,
    device: DeviceName = None,
    cache_dir: CacheDir = None,
) -> None:
    """Run any OpenGL or Vulkan program with its shaders cached."""
    if not name.strip():
        raise typer.BadParameter("--name is empty")
    if sys.platform != "linux":
        raise ShaderCacheError("`exec` works only on Linux, where a driver's files can be captured")
    from shadercache.cli.relay import Relay

    relay = Relay()
    recording = _restored(name, backend, device, cache_dir)
    try:
        with recording.folder.in_force() if recording else nullcontext():
            child = relay.start(command)
    except OSError as error:
        print_notice("error", f"cannot run {command[0]}: {error.strerror}")
        missing = isinstance(error, FileNotFoundError)
        raise typer.Exit(_NOT_FOUND if missing else _NOT_EXECUTABLE) from error
    status = relay.wait(child)
    try:
        if recording:
            recording.save()
    except OSError as error:  # the status is still the program's
        print_notice("warning", f"cannot store the shaders of {name}: {error}")
    raise typer.Exit(status)


def _restored(
    name: str, backend: Backend, device: DeviceName, cache_dir: CacheDir
) -> "ExecCache | None":
    from shadercache.cache import resolve_folder
    from shadercache.runtime.settings import resolve_request
    from shadercache.tools.exec_cache import ExecCache

    try:
        request = resolve_request(backend, device, workers=None, progress=False)
        recording = ExecCache(resolve_folder(cache_dir), name, request)
        recording.restore()
    except ShaderCacheError as error:
        print_notice("warning", f"running {name} without the cache: {error}")
        return None
    return recording
