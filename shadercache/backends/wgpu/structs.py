"""The structures of wgpu-native's C interface that computing needs, under the header's names.

A field that starts with an underscore stands for several that stay zero. A test holds every size
and offset to the header that the wgpu package ships.
"""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from struct import Struct
from typing import Any


def struct(name: str, /, **fields: Any) -> Any:
    return type(name, (ctypes.Structure,), {"_fields_": list(fields.items())})


StringView = struct("StringView", data=c_void_p, length=c_size_t)
ChainedStruct = struct("ChainedStruct", next=c_void_p, sType=c_uint32)

CHAINED: dict[str, Any] = {"nextInChain": POINTER(ChainedStruct)}
LABELLED = {**CHAINED, "label": StringView}
_USER_DATA = {"userdata1": c_void_p, "userdata2": c_void_p}

# A C function may ignore its last arguments, so these take only those that matter.
OnDevice = CFUNCTYPE(None, c_uint32, c_void_p, StringView)
OnError = CFUNCTYPE(None, c_void_p, c_uint32, StringView)
OnMapped = CFUNCTYPE(None, c_uint32)

InstanceExtras = struct(
    "InstanceExtras", chain=ChainedStruct, backends=c_uint64, flags=c_uint64, _rest=c_uint64 * 10
)
InstanceDescriptor = struct("InstanceDescriptor", **CHAINED, _rest=c_void_p * 3)
AdapterInfo = struct(
    "AdapterInfo",
    **CHAINED,
    **dict.fromkeys(("vendor", "architecture", "device", "description"), StringView),
    backendType=c_uint32,
    adapterType=c_uint32,
    _rest=c_uint32 * 4,
)
Limits = struct(
    "Limits",
    **CHAINED,
    _bindings=c_uint32 * 16,
    maxStorageBufferBindingSize=c_uint64,
    _alignments=c_uint32 * 3,
    maxBufferSize=c_uint64,
    _stages=c_uint32 * 10,
    maxComputeWorkgroupsPerDimension=c_uint32,
    maxImmediateSize=c_uint32,
)
UncapturedErrorCallbackInfo = struct(
    "UncapturedErrorCallbackInfo", **CHAINED, callback=OnError, **_USER_DATA
)
DeviceLostCallbackInfo = struct(
    "DeviceLostCallbackInfo", **CHAINED, mode=c_uint32, callback=OnError, **_USER_DATA
)
DeviceDescriptor = struct(
    "DeviceDescriptor",
    **LABELLED,
    requiredFeatureCount=c_size_t,
    requiredFeatures=POINTER(c_uint32),
    requiredLimits=POINTER(Limits),
    _queue=c_void_p * 3,
    deviceLostCallbackInfo=DeviceLostCallbackInfo,
    uncapturedErrorCallbackInfo=UncapturedErrorCallbackInfo,
)
RequestDeviceCallbackInfo = struct(
    "RequestDeviceCallbackInfo", **CHAINED, mode=c_uint32, callback=OnDevice, **_USER_DATA
)
BufferDescriptor = struct(
    "BufferDescriptor", **LABELLED, usage=c_uint64, size=c_uint64, mappedAtCreation=c_uint32
)
BufferMapCallbackInfo = struct(
    "BufferMapCallbackInfo", **CHAINED, mode=c_uint32, callback=OnMapped, **_USER_DATA
)
BufferBindingLayout = struct(
    "BufferBindingLayout",
    **CHAINED,
    type=c_uint32,
    hasDynamicOffset=c_uint32,
    minBindingSize=c_uint64,
)
BindGroupLayoutEntry = struct(
    "BindGroupLayoutEntry",
    **CHAINED,
    binding=c_uint32,
    visibility=c_uint64,
    bindingArraySize=c_uint32,
    buffer=BufferBindingLayout,
    _textures=c_uint64 * 8,
)
BindGroupLayoutDescriptor = struct(
    "BindGroupLayoutDescriptor",
    **LABELLED,
    entryCount=c_size_t,
    entries=POINTER(BindGroupLayoutEntry),
)
# A plan needs thousands of these, and packing is several times as quick as filling a structure.
# The fields are nextInChain, binding, buffer, offset, size, sampler and textureView.
pack_bind_group_entry = Struct("PIPQQPP").pack
BindGroupDescriptor = struct(
    "BindGroupDescriptor",
    **LABELLED,
    layout=c_void_p,
    entryCount=c_size_t,
    entries=c_char_p,
)
PipelineLayoutDescriptor = struct(
    "PipelineLayoutDescriptor",
    **LABELLED,
    bindGroupLayoutCount=c_size_t,
    bindGroupLayouts=POINTER(c_void_p),
    immediateSize=c_uint32,
)
ShaderSourceWGSL = struct("ShaderSourceWGSL", chain=ChainedStruct, code=StringView)
ShaderModuleDescriptor = struct("ShaderModuleDescriptor", **LABELLED)
ComputeState = struct(
    "ComputeState", **CHAINED, module=c_void_p, entryPoint=StringView, _constants=c_void_p * 2
)
ComputePipelineDescriptor = struct(
    "ComputePipelineDescriptor", **LABELLED, layout=c_void_p, compute=ComputeState
)
Extent3D = struct("Extent3D", width=c_uint32, height=c_uint32, depthOrArrayLayers=c_uint32)
TexelCopyBufferLayout = struct(
    "TexelCopyBufferLayout", offset=c_uint64, bytesPerRow=c_uint32, rowsPerImage=c_uint32
)
TexelCopyBufferInfo = struct("TexelCopyBufferInfo", layout=TexelCopyBufferLayout, buffer=c_void_p)
TexelCopyTextureInfo = struct(
    "TexelCopyTextureInfo", texture=c_void_p, _level_and_origin=c_uint32 * 4, aspect=c_uint32
)


def view_of(encoded: bytes) -> Any:
    """The caller keeps `encoded` alive for as long as the view is in use."""
    return StringView(ctypes.cast(c_char_p(encoded), c_void_p), len(encoded))


def text_of(view: Any) -> str:
    return ctypes.string_at(view.data, view.length).decode(errors="replace") if view.data else ""
