"""Installing the peers that this environment lacks, and converting a model for ncnn."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from bench.folder import download_folder
from bench.harness import Harness
from bench.models import Shape
from bench.models.downloads import from_wheel
from bench.probes.machine import gpu_peers
from bench.probes.runtimes import PYTORCH, WEBGPU

_VERSIONS = {"onnxruntime_ep_webgpu": "0.4.0", "ncnn": "1.0.20261020"}
_VERSIONS |= {"onnx_ir": "1.2.0", "sympy": "1.14.0", "mpmath": "1.3.0"}  # for the 4-bit quantiser
_PNNX_VERSION = "20261020"


def install_peers() -> None:
    """If pip fails, it says why, and that peer's trials fail while the others go on."""
    for name, folder in _folders().items():
        if not (folder / name).exists():
            print(f"Installing {name} into {folder}", file=sys.stderr)
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            wanted = [f"--target={folder}", f"{name}=={_VERSIONS[name]}"]
            subprocess.run([*pip, *wanted], stdout=sys.stderr, check=False)


def peer_variables() -> dict[str, str]:
    """Return the environment in which the peers that were installed can be imported."""
    folders = [os.environ.get("PYTHONPATH"), *map(str, _folders().values())]
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders))}


def find_peers(harness: Harness) -> list[str]:
    """Return the peers for a GPU that are there already, and name those that are not."""
    with harness.empty_caches() as caches:
        found: list[str] = harness.call(caches, gpu_peers)
    for peer, package in ((WEBGPU, "onnxruntime-ep-webgpu"), (PYTORCH, "torch, with CUDA")):
        if peer not in found:
            print(f"{peer} is left out: it needs {package}", file=sys.stderr)
    return found


def converted_for_ncnn(model: Path, shape: Shape, folder: Path) -> Path:
    """The `.param` file, in float32, with its `.bin` beside it."""
    # The program in the wheel stands alone, whereas installing the wheel would bring PyTorch.
    pnnx = from_wheel("pnnx", _PNNX_VERSION, "pnnx/pnnx")
    pnnx.chmod(0o755)
    (folder / "model.onnx").symlink_to(model)
    command = [pnnx, "model.onnx", "fp16=0", f"inputshape=[{','.join(map(str, shape))}]"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "model.ncnn.param"


def _folders() -> dict[str, Path]:
    """Return the place for each peer that this environment lacks, which is left as it is."""
    return {
        name: download_folder() / f"{name}-{version}-{sys.implementation.cache_tag}"
        for name, version in _VERSIONS.items()
        if find_spec(name) is None
    }
