"""Listing and describing the devices that wgpu can open."""

import platform
from ctypes import byref, c_void_p, pointer
from functools import partial
from operator import itemgetter

from shadercache.backends.interface import Adapter
from shadercache.backends.wgpu import functions as wgpu
from shadercache.backends.wgpu import structs
from shadercache.backends.wgpu.backend import WebGpuBackend
from shadercache.device import Device


def adapters() -> list[Adapter]:
    """The devices, discrete GPUs first.

    They come from an instance of our own, so that the host's use of wgpu is untouched.
    """
    extras = structs.InstanceExtras(
        chain=structs.ChainedStruct(sType=wgpu.SType_InstanceExtras),
        # wgpu's OpenGL backend would unbind the host's context.
        backends=wgpu.InstanceBackend_Vulkan
        | wgpu.InstanceBackend_Metal
        | wgpu.InstanceBackend_DX12,
        # By default, opening a device compiles shaders that check indirect launches.
        flags=wgpu.InstanceFlag_DiscardHalLabels,
    )
    instance = wgpu.create_instance(byref(structs.InstanceDescriptor(pointer(extras.chain))))
    handles = (c_void_p * wgpu.enumerate_adapters(instance, None, None))()
    wgpu.enumerate_adapters(instance, None, handles)
    found = sorted(map(_adapter, handles), key=itemgetter(1), reverse=True)
    return [adapter for adapter, _ in found]


def _adapter(handle: int) -> tuple[Adapter, bool]:
    device, is_discrete = describe_adapter(handle)
    return Adapter(device, partial(WebGpuBackend, handle, device.name)), is_discrete


def describe_adapter(handle: int) -> tuple[Device, bool]:
    """The adapter's device, and whether it is a discrete GPU."""
    info = structs.AdapterInfo()
    wgpu.get_info(handle, byref(info))
    name = structs.text_of(info.device)
    driver = describe_driver(
        info.backendType, structs.text_of(info.vendor), structs.text_of(info.description)
    )
    wgpu.free_info(info)
    device = Device("wgpu", name, driver, software=info.adapterType == wgpu.AdapterType_CPU)
    return device, info.adapterType == wgpu.AdapterType_DiscreteGPU


def describe_driver(backend_type: int, vendor: str, description: str) -> str:
    """The API and the driver's version, which wgpu reports differently for each API."""
    if backend_type == wgpu.BackendType_D3D12:
        return f"D3D12 {vendor}".strip()
    if backend_type == wgpu.BackendType_Metal:  # its drivers are part of the system
        return f"Metal macOS {platform.mac_ver()[0]}"
    api = "Vulkan" if backend_type == wgpu.BackendType_Vulkan else "OpenGL"  # only a host's is that
    return f"{api} {description}".strip()
