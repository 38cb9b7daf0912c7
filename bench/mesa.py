"""Mesa 26 for every runtime, because the peer refuses the older one that distributions ship."""

import sys
from pathlib import Path

from bench.conda import Environment

MESA_26 = Environment(
    "mesa-26", ("mesalib=26", "mesa-lavapipe=26", "libvulkan-loader", "libegl", "libgl", "libglvnd")
)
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
    if not MESA_26.is_obtainable():
        sys.exit("installing Mesa 26 needs micromamba; or pass --mesa PREFIX or --mesa system")
    return MESA_26.prefix()
