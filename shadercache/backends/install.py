"""How to get a driver on this system."""

import platform
import sys

# Each command installs both the OpenGL and the Vulkan driver.
_COMMANDS = {
    "debian": "sudo apt install libegl1 libgl1 libgl1-mesa-dri libvulkan1 mesa-vulkan-drivers",
    "fedora": "sudo dnf install mesa-libEGL mesa-libGL mesa-dri-drivers mesa-vulkan-drivers",
    "arch": "sudo pacman -S mesa vulkan-icd-loader vulkan-swrast",
    "suse": "sudo zypper install Mesa-libEGL1 Mesa-libGL1 Mesa-dri libvulkan1 libvulkan_lvp",
    "alpine": "sudo apk add mesa-egl mesa-gl mesa-dri-gallium vulkan-loader mesa-vulkan-swrast",
}


def install_advice() -> str:
    if sys.platform == "darwin":
        return 'On macOS, use backend="wgpu", on a Mac that supports Metal.'
    if sys.platform == "win32":
        return "Install the current graphics driver from the maker of your GPU."
    for family in _distribution_families():
        if family in _COMMANDS:
            return f"Install your GPU's driver, or Mesa's software one:\n  {_COMMANDS[family]}"
    return "Install your GPU's Vulkan or OpenGL driver, or Mesa for a software one."


def _distribution_families() -> list[str]:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return []
    return [release["ID"], *release.get("ID_LIKE", "").split()]
