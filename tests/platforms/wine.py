"""Python for Windows under Wine, which runs Direct3D 12 on Vulkan.

Wine itself is installed on the system, and all else in the download folder.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PureWindowsPath

from filelock import FileLock

from bench.drivers import is_debian_12
from bench.installation import Installation
from tests.platforms import dawn
from tests.platforms.screen import install_packages, virtual_screen

ROOT = Path(__file__).parents[2]

_PYTHON = "3.11"
_PROGRAMS = ("wine", "Xvfb", "ld")
_PACKAGES = ("wine", "wine64", "xvfb", "binutils")
# Microsoft's C library and shader compiler replace Wine's. A crash opens no debugger's window,
# and Wine does not offer to download .NET or a browser.
_OVERRIDES = "ucrtbase,d3dcompiler_47=n,b;winedbg.exe=d;mscoree,mshtml="
# Rust's standard library, and so wgpu, imports this function, which Wine 8 lacks.
_MISSING_EXPORT = "LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
_HOLD_DESKTOP = (
    "import ctypes, sys; print(ctypes.windll.user32.GetDesktopWindow()); sys.stdin.read()"
)

_run = partial(subprocess.run, check=True, stdout=sys.__stderr__)


def windows_path(path):
    """Wine shows the whole file system as drive Z."""
    return str(PureWindowsPath("Z:", path))


def is_obtainable():
    has_wine = all(map(shutil.which, _PROGRAMS))
    return is_debian_12() and (has_wine or os.geteuid() == 0) and _WINDOWS.is_obtainable()


@contextmanager
def session(temporary):
    """Start Wine on a virtual screen. Yields the command that runs Python, and its variables.

    Wine finds its server in the `temporary` folder, so every command must have the same one.
    """
    if not all(map(shutil.which, _PROGRAMS)):
        install_packages(*_PACKAGES)
    prefix = _WINDOWS.prefix()
    python = ["wine", prefix / "python/python.exe"]
    # Wine's processes share one desktop, so two runs of the tests must take turns.
    with FileLock(prefix / "session.lock"), virtual_screen() as display:
        variables = _variables(prefix) | {"DISPLAY": display, "TMPDIR": str(temporary)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        # Without a process that outlives them, Wine would boot again for each command.
        holder = [*python, "-u", "-c", _HOLD_DESKTOP]
        with subprocess.Popen(holder, env=os.environ | variables, **pipes) as process:
            assert process.stdout.readline(), "Python does not start under Wine"
            yield python, variables
        _run(["wineserver", "--wait"], env=os.environ | variables)


def _variables(prefix):
    return {
        "LC_ALL": "C.UTF-8",  # the encoding in which Wine reads the names of files
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPATH": windows_path(ROOT),
        "PYTHONPYCACHEPREFIX": windows_path(prefix / "bytecode"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": _OVERRIDES,
        "WINEPREFIX": str(prefix / "wine"),
    }


def _install_windows(prefix):
    python = prefix / "python"
    create = ["micromamba", "create", "--yes", "--quiet", "--platform=win-64", f"--prefix={python}"]
    _run([*create, "--override-channels", "--channel=conda-forge", f"python={_PYTHON}"])
    shutil.rmtree(python / "lib")  # micromamba puts pip here, and Windows takes it for `Lib`

    packages = python / "Lib/site-packages"
    platform = ["--python-platform=x86_64-pc-windows-msvc", f"--python-version={_PYTHON}"]
    uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", f"--python={sys.executable}"]
    _run([*uv, "--no-cache", *platform, f"--target={packages}", ROOT])
    shutil.rmtree(packages / "shadercache")  # its metadata stays, and the code is the checkout's

    shutil.copy(dawn.package_folder() / "dist/win32-x64/d3dcompiler_47.dll", python)
    (exports := prefix / "bcryptprimitives.def").write_text(_MISSING_EXPORT)
    _run(["ld", "-m", "i386pep", "--shared", exports, "-o", python / "bcryptprimitives.dll"])

    variables = os.environ | _variables(prefix) | {"DISPLAY": ""}
    _run(["wine", "winecfg", "-v", "win10"], env=variables)
    _run(["wineserver", "--wait"], env=variables)


def _dependencies_digest():
    """It is part of the folder's name, so that new dependencies are installed."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return hashlib.sha256(repr(project["dependencies"]).encode()).hexdigest()[:8]


_WINDOWS = Installation(
    f"windows-{_dependencies_digest()}",
    _install_windows,
    lambda: bool(shutil.which("micromamba")) and dawn.DAWN.is_obtainable(),
)
