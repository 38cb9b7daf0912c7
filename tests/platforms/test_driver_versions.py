"""A driver's version is part of a device's identity, wherever wgpu reports it."""

import platform

from shadercache.backends.wgpu import functions as wgpu
from shadercache.backends.wgpu.adapters import describe_driver


def test_on_metal_the_systems_version_stands_for_the_drivers(monkeypatch):
    monkeypatch.setattr(platform, "mac_ver", lambda: ("15.3.1", ("", "", ""), "arm64"))
    assert describe_driver(wgpu.BackendType_Metal, "", "") == "Metal macOS 15.3.1"


def test_on_vulkan_the_drivers_name_stays_out_as_in_stored_entries():
    assert describe_driver(wgpu.BackendType_Vulkan, "NVIDIA", "580.178") == "Vulkan 580.178"
