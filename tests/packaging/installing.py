"""Virtual environments outside the checkout. uv makes them: it is quick, and can choose lowest
versions."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = sorted(set(PROJECT["optional-dependencies"]) - {"bench", "dev"})
REQUIREMENTS = [
    *PROJECT["dependencies"],
    *(each for extra in EXTRAS for each in PROJECT["optional-dependencies"][extra]),
]
UV = (sys.executable, "-m", "uv")


def call(*command, cwd, status=0, **variables):
    """No variable leads the process to the checkout, or stops it from keeping bytecode."""
    inherited = {name: x for name, x in os.environ.items() if not name.startswith("PYTHON")}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | variables, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, f"status {done.returncode}\n{done.stdout}{done.stderr}"
    return done


class Installation:
    def __init__(self, folder, *requirements):
        self.folder = folder
        call(*UV, "venv", "--python", sys.executable, folder, cwd=folder.parent)
        call(*UV, "pip", "install", "--python", folder / "bin/python", *requirements, cwd=folder)

    def run(self, program, *arguments, **options):
        return call(self.folder / "bin" / program, *arguments, cwd=self.folder, **options)
