"""The functions of wgpu-native, the library inside the wgpu package, through ctypes.

The package's own binding parses C for about a second in every process, and its wrappers cost
several times what the calls do. Importing this module loads the library, or raises `OSError`.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import c_bool, c_size_t, c_uint32, c_uint64, c_void_p
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from shadercache.backends.wgpu import structs

# Structures change between releases, and a wrong layout would corrupt memory.
_RELEASE = "29.0"
_LIBRARIES = {"win32": "wgpu_native-release.dll", "darwin": "libwgpu_native-release.dylib"}

# The header's constants, in its own spelling.
AdapterType_DiscreteGPU, AdapterType_CPU = 1, 3
BackendType_D3D12, BackendType_Metal, BackendType_Vulkan = 4, 5, 6
BufferBindingType_Storage, BufferBindingType_ReadOnlyStorage = 3, 4
BufferUsage_MapRead, BufferUsage_CopySrc, BufferUsage_CopyDst = 0x1, 0x4, 0x8
BufferUsage_Index, BufferUsage_Vertex, BufferUsage_Uniform = 0x10, 0x20, 0x40
BufferUsage_Storage = 0x80
CallbackMode_AllowProcessEvents = 2
FeatureName_TimestampQuery = 9
NativeFeature_Subgroup = 0x30021
InstanceBackend_Vulkan, InstanceBackend_Metal, InstanceBackend_DX12 = 0x1, 0x4, 0x8
InstanceFlag_DiscardHalLabels = 0x4
MapAsyncStatus_Success = 1
MapMode_Read = 1
ShaderRuntimeChecks_BoundsChecks = 0x1
ShaderStage_Compute = 4
SType_ShaderSourceWGSL, SType_InstanceExtras = 2, 0x30004
TextureAspect_All = 1


def _library_path() -> str:
    if chosen := os.environ.get("WGPU_LIB_PATH"):
        return chosen
    package = find_spec("wgpu")
    if package is None or package.origin is None:
        raise OSError("the wgpu package is not installed")
    name = _LIBRARIES.get(sys.platform, "libwgpu_native-release.so")
    return str(Path(package.origin).with_name("resources") / name)


_library = ctypes.CDLL(_library_path())

VERSION = ".".join(map(str, _library.wgpuGetVersion().to_bytes(4)))
if not VERSION.startswith(f"{_RELEASE}."):
    raise OSError(f"wgpu-native is {VERSION}, not {_RELEASE}; run `pip install 'wgpu==0.33.*'`")


def load(name: str, result: Any, *parameters: Any, slow: bool = False) -> Any:
    # Quick calls keep the GIL: winning it back from a busy thread takes milliseconds.
    prototype = ctypes.CFUNCTYPE if slow else ctypes.PYFUNCTYPE
    return prototype(result, *parameters)((f"wgpu{name}", _library))


def _owned(kind: str) -> type[c_void_p]:
    """A type of handle that releases its object along with the last reference to it."""
    release: Callable[[c_void_p], None] = load(f"{kind}Release", None, c_void_p)

    def finalise(handle: c_void_p) -> None:
        if handle:
            release(handle)

    return type(kind, (c_void_p,), {"__del__": finalise})


def creator(kind: str, *, slow: bool = False) -> Any:
    return load(f"DeviceCreate{kind}", _owned(kind), c_void_p, c_void_p, slow=slow)


_P = c_void_p

create_instance = load("CreateInstance", _P, _P, slow=True)
enumerate_adapters = load("InstanceEnumerateAdapters", c_size_t, _P, _P, _P, slow=True)
get_info = load("AdapterGetInfo", c_uint32, _P, _P)
free_info = load("AdapterInfoFreeMembers", None, structs.AdapterInfo)
get_limits = load("AdapterGetLimits", c_uint32, _P, _P)
has_feature = load("AdapterHasFeature", c_uint32, _P, c_uint32)
request_device = load(
    "AdapterRequestDevice", c_uint64, _P, _P, structs.RequestDeviceCallbackInfo, slow=True
)
get_device_limits = load("DeviceGetLimits", c_uint32, _P, _P)
has_enabled = load("DeviceHasFeature", c_uint32, _P, c_uint32)
get_queue = load("DeviceGetQueue", _P, _P)
# Whether the queue is empty. The header declares 32 bits, but the library sets only eight.
poll = load("DevicePoll", c_bool, _P, c_uint32, _P)
poll_slowly = load("DevicePoll", c_bool, _P, c_uint32, _P, slow=True)

create_bind_group = creator("BindGroup")
create_bind_group_layout = creator("BindGroupLayout")
create_buffer = creator("Buffer")
create_encoder = creator("CommandEncoder")
create_pipeline = creator("ComputePipeline", slow=True)
create_pipeline_layout = creator("PipelineLayout")
create_view = load("TextureCreateView", _owned("TextureView"), _P, _P)
create_shader_module = load(
    "DeviceCreateShaderModuleTrusted", _owned("ShaderModule"), _P, _P, c_uint64, slow=True
)

share_buffer = load("BufferAddRef", None, _P)
destroy_buffer = load("BufferDestroy", None, _P)
map_buffer = load(
    "BufferMapAsync", c_uint64, _P, c_uint64, c_size_t, c_size_t, structs.BufferMapCallbackInfo
)
mapped_range = load("BufferGetConstMappedRange", _P, _P, c_size_t, c_size_t)
unmap_buffer = load("BufferUnmap", None, _P)

begin_pass = load("CommandEncoderBeginComputePass", _owned("ComputePassEncoder"), _P, _P)
# Converting arguments is half the cost of these calls, which every launch makes. So they declare
# none, and take ctypes objects, bytes for a pointer, and `int` only for 32 bits.
set_pipeline = load("ComputePassEncoderSetPipeline", None)
set_bind_group = load("ComputePassEncoderSetBindGroup", None)
dispatch = load("ComputePassEncoderDispatchWorkgroups", None)
end_pass = load("ComputePassEncoderEnd", None, _P)
copy = load("CommandEncoderCopyBufferToBuffer", None, _P, _P, c_uint64, _P, c_uint64, c_uint64)
copy_from_texture = load("CommandEncoderCopyTextureToBuffer", None, _P, _P, _P, _P)
copy_to_texture = load("CommandEncoderCopyBufferToTexture", None, _P, _P, _P, _P)
finish = load("CommandEncoderFinish", _owned("CommandBuffer"), _P, _P)

write_buffer = load("QueueWriteBuffer", None, _P, _P, c_uint64, _P, c_size_t)
submit = load("QueueSubmit", None, _P, c_size_t, _P)
submit_for_index = load("QueueSubmitForIndex", c_uint64, _P, c_size_t, _P)
