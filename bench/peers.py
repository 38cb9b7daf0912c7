"""Installing the peers that this environment lacks, and converting a model for ncnn."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from bench.folder import download_folder
from bench.models import Shape
from bench.models.downloads import from_wheel

_VERSIONS = {"onnxruntime_ep_webgpu": "0.4.0", "ncnn": "1.0.20261020"}
_PNNX_VERSION = "20261020"


def peer_variables() -> dict[str, str]:
    """The environment in which the peers can be imported. This one is left as it is."""
    folders = [_installed(name) for name in _VERSIONS if find_spec(name) is None]
    inherited = os.environ.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [inherited, *map(str, folders)]))}


def converted_for_ncnn(model: Path, shape: Shape, folder: Path) -> Path:
    """The `.param` file, in float32, with its `.bin` beside it."""
    # The program in the wheel stands alone, whereas installing the wheel would bring PyTorch.
    pnnx = from_wheel("pnnx", _PNNX_VERSION, "pnnx/pnnx")
    pnnx.chmod(0o755)
    (folder / "model.onnx").symlink_to(model)
    command = [pnnx, "model.onnx", "fp16=0", f"inputshape=[{','.join(map(str, shape))}]"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "model.ncnn.param"


def _installed(name: str) -> Path:
    """If pip fails, it says why, and that peer's trials fail while the others go on."""
    folder = download_folder() / f"{name}-{_VERSIONS[name]}-{sys.implementation.cache_tag}"
    if not (folder / name).exists():
        print(f"Installing {name} into {folder}", file=sys.stderr)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", f"--target={folder}"]
        subprocess.run([*pip, f"{name}=={_VERSIONS[name]}"], stdout=sys.stderr, check=False)
    return folder
