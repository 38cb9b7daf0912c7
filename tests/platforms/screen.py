"""A virtual screen, for the tests that open a window."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock

from bench.drivers import is_debian_12


def is_obtainable():
    return bool(shutil.which("Xvfb")) or (is_debian_12() and os.geteuid() == 0)


def install_packages(*packages):
    """Install Debian's packages on the system. Tests run in several processes, which take turns."""
    variables = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    run = partial(subprocess.run, env=variables, stdout=sys.__stderr__)
    with FileLock(Path(tempfile.gettempdir(), "shadercache-tests-apt.lock")):
        run(["apt-get", "update", "-qq"])  # one unreachable source fails it
        run(
            ["apt-get", "install", "-qq", "--yes", "--no-install-recommends", *packages], check=True
        )


@contextmanager
def virtual_screen():
    """Yield its name, for `DISPLAY`."""
    if not shutil.which("Xvfb"):
        install_packages("xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()
