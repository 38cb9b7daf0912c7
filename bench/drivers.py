"""Drivers other than llvmpipe that work with no GPU, and the variables that select each.

They are unpacked from Debian's packages into the download folder. That needs no root, and leaves
the system's Mesa alone.
"""

import platform
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench.installation import Installation

_RELEASE = "bookworm"
_LIBRARIES = "usr/lib/x86_64-linux-gnu"
_AMD_PACKAGES = (
    "libdrm-amdgpu1",
    "libdrm-intel1",
    "libdrm2",
    "libegl-mesa0",
    "libgbm1",
    "mesa-drm-shim",
    "mesa-libgallium",
    "mesa-vulkan-drivers",
)


def is_debian_12() -> bool:
    """Whether this is Debian 12 on x86-64, which the packages and their paths are for."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return False
    system = platform.freedesktop_os_release()
    return (system["ID"], system.get("VERSION_CODENAME")) == ("debian", _RELEASE)


def _unpack(suite: str, packages: tuple[str, ...], prefix: Path) -> None:
    """Unpacks packages from the machine's own mirrors, with package lists that are not its own."""
    listing = ["apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)"]
    mirrors = set(subprocess.check_output([*listing, f"Release: {_RELEASE}"], text=True).split())
    with tempfile.TemporaryDirectory() as folder:
        sources = Path(folder, "sources.list")
        sources.write_text("".join(f"deb {mirror} {suite} main\n" for mirror in mirrors))
        Path(folder, "lists/partial").mkdir(parents=True)
        options = {
            "Dir::Etc::SourceList": sources,
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": f"{folder}/lists",
            "Dir::Cache": folder,
        }
        apt = ["apt-get", "-qq", *(f"--option={name}={value}" for name, value in options.items())]
        run = partial(subprocess.run, cwd=folder, stdout=sys.stderr)
        run([*apt, "update"])  # It fails if any one source lacks the suite, as a vendor's will.
        run([*apt, "download", *(f"{package}/{suite}" for package in packages)], check=True)
        for archive in Path(folder).glob("*.deb"):
            run(["dpkg", "--extract", archive, prefix], check=True)


AMD = Installation("amd", partial(_unpack, f"{_RELEASE}-backports", _AMD_PACKAGES), is_debian_12)
SWIFTSHADER = Installation(
    "swiftshader", partial(_unpack, _RELEASE, ("chromium-common",)), is_debian_12
)


def amd_variables(gpu: str = "navi21") -> dict[str, str]:
    """The environment that gives wgpu RADV, and moderngl radeonsi, on Mesa's no-op DRM shim.

    Both compile and cache as they would for `gpu`, but execute nothing: every output is zero.
    """
    prefix = AMD.prefix()
    return {
        "AMDGPU_GPU_ID": gpu,
        "LD_LIBRARY_PATH": str(prefix / _LIBRARIES),
        "LD_PRELOAD": str(prefix / _LIBRARIES / "libamdgpu_noop_drm_shim.so"),
        "VK_DRIVER_FILES": str(next(prefix.glob("usr/share/vulkan/icd.d/radeon_icd*.json"))),
    }


def swiftshader_variables() -> dict[str, str]:
    """The environment that gives wgpu SwiftShader, which computes correctly and caches nothing."""
    driver = SWIFTSHADER.prefix() / "usr/lib/chromium/vk_swiftshader_icd.json"
    return {"VK_DRIVER_FILES": str(driver)}
