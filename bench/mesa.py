"""Mesa 26 for every side, because the peer refuses the older one that distributions ship."""

import shutil
import subprocess
import sys
from pathlib import Path

from bench.models.downloads import download_folder

_PACKAGES = ("mesalib=26", "mesa-lavapipe=26", "libvulkan-loader", "libegl", "libgl", "libglvnd")
_VULKAN_DRIVER = "share/vulkan/icd.d/lvp_icd.*.json"
_EGL_DRIVER = "share/glvnd/egl_vendor.d/50_mesa.json"


def driver_variables(choice: str | None) -> dict[str, str]:
    """The environment that selects "system", the Mesa in a prefix, or one installed for us."""
    if choice == "system":
        return {}
    prefix = Path(choice).resolve() if choice else _installed()
    vulkan = next(prefix.glob(_VULKAN_DRIVER), None)
    if vulkan is None or not (prefix / _EGL_DRIVER).exists():
        sys.exit(f"{prefix} is not a Mesa prefix: it needs {_VULKAN_DRIVER} and {_EGL_DRIVER}")
    return {
        "VK_DRIVER_FILES": str(vulkan),
        "__EGL_VENDOR_LIBRARY_FILENAMES": str(prefix / _EGL_DRIVER),
        "LD_LIBRARY_PATH": str(prefix / "lib"),
    }


def _installed() -> Path:
    prefix = download_folder() / "mesa-26"
    if not any(prefix.glob(_VULKAN_DRIVER)):
        if not shutil.which("micromamba"):
            sys.exit("installing Mesa 26 needs micromamba; or pass --mesa PREFIX or --mesa system")
        print(f"Installing Mesa 26 into {prefix}", file=sys.stderr)
        create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix", str(prefix)]
        subprocess.run(["micromamba", *create, *_PACKAGES], check=True, stdout=sys.stderr)
    return prefix
