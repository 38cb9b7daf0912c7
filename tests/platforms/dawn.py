"""Dawn, which is Chrome's WebGPU, from npm. Its null backend validates shaders with no device."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from bench.installation import Installation

_VERSION = "0.6.2"


def _install(prefix):
    command = [
        "npm",
        "install",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        f"--prefix={prefix}",
    ]
    subprocess.run([*command, f"webgpu@{_VERSION}"], check=True, stdout=sys.stderr)


DAWN = Installation(f"dawn-{_VERSION}", _install, lambda: bool(shutil.which("npm")))


def package_folder():
    return DAWN.prefix() / "node_modules/webgpu"


def find_errors(sources):
    """Dawn's error for each WGSL text from which it cannot make a pipeline, and otherwise None."""
    script = Path(__file__).with_name("validate.mjs")
    command = ["node", script, (package_folder() / "index.js").as_uri()]
    return json.loads(subprocess.check_output(command, input=json.dumps(sources), text=True))
