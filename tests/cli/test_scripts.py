"""The set-up scripts, with stand-ins for the programs that would change the machine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SETUP = Path(__file__).parents[2] / "scripts/setup.sh"


@pytest.fixture
def set_up(tmp_path, monkeypatch):
    """Runs one of its functions. `apt-get` writes its arguments to the file "asked"."""
    stand_ins = {
        "apt-get": 'echo "$*" >> asked; exit "${APT_STATUS:-0}"',
        "sudo": 'exec "$@"',
        "python": f'exec "{sys.executable}" "$@"',
        "old-python": "echo Python 3.9.2; exit 1",
    }
    for name, body in stand_ins.items():
        Path(name).write_text(f"#!/bin/sh\n{body}\n")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def run(function, **variables):
        command = ["bash", "-euo", "pipefail", "-c", f'source "$0"; {function}', SETUP]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    return run


@pytest.mark.slow
def test_a_machine_with_both_drivers_is_left_alone(set_up):
    done = set_up("ensure_drivers")
    assert (done.returncode, done.stdout) == (0, "")
    assert not Path("asked").exists()


@pytest.mark.slow
def test_a_missing_driver_is_announced_and_a_failure_to_install_it_is_survived(set_up):
    done = set_up("ensure_drivers", __EGL_VENDOR_LIBRARY_FILENAMES="absent", APT_STATUS="100")
    assert done.returncode == 0
    assert "no driver for moderngl; installing Mesa" in done.stderr
    assert "could not install" in done.stderr
    assert "libgl1-mesa-dri" in Path("asked").read_text()


def test_an_old_python_is_refused_with_the_way_to_name_another(set_up):
    done = set_up("ensure_python", PYTHON="old-python")
    assert done.returncode == 2
    assert "Python 3.9.2" in done.stderr
    assert "PYTHON=" in done.stderr
