"""The structures of wgpu-native's C interface that computing needs, under the header's names.

A field that starts with an underscore stands for several that stay zero. A test holds every size
and offset to the header that the wgpu package ships.
"""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any


def _struct(name: str, /, **fields: Any) -> Any:
    return type(name, (ctypes.Structure,), {"_fields_": list(fields.items())})


StringView = _struct("StringView", data=c_void_p, length=c_size_t)
ChainedStruct = _struct("ChainedStruct", next=c_void_p, sType=c_uint32)

_CHAINED: dict[str, Any] = {"nextInChain": POINTER(ChainedStruct)}
_LABELLED = {**_CHAINED, "label": StringView}
_USER_DATA = {"userdata1": c_void_p, "userdata2": c_void_p}

# A C function may ignore its last arguments, so these take only those that matter.
OnDevice = CFUNCTYPE(None, c_uint32, c_void_p, StringView)
OnError = CFUNCTYPE(None, c_void_p, c_uint32, StringView)
OnMapped = CFUNCTYPE(None, c_uint32)

InstanceExtras = _struct(
    "InstanceExtras", chain=ChainedStruct, backends=c_uint64, flags=c_uint64, _rest=c_uint64 * 10
)
InstanceDescriptor = _struct("InstanceDescriptor", **_CHAINED, _rest=c_void_p * 3)
AdapterInfo = _struct(
    "AdapterInfo",
    **_CHAINED,
    **dict.fromkeys(("vendor", "architecture", "device", "description"), StringView),
    backendType=c_uint32,
    adapterType=c_uint32,
    _rest=c_uint32 * 4,
)
Limits = _struct(
    "Limits",
    **_CHAINED,
    _bindings=c_uint32 * 16,
    maxStorageBufferBindingSize=c_uint64,
    _alignments=c_uint32 * 3,
    maxBufferSize=c_uint64,
    _stages=c_uint32 * 10,
    maxComputeWorkgroupsPerDimension=c_uint32,
    maxImmediateSize=c_uint32,
)
UncapturedErrorCallbackInfo = _struct(
    "UncapturedErrorCallbackInfo", **_CHAINED, callback=OnError, **_USER_DATA
)
DeviceLostCallbackInfo = _struct(
    "DeviceLostCallbackInfo", **_CHAINED, mode=c_uint32, callback=OnError, **_USER_DATA
)
DeviceDescriptor = _struct(
    "DeviceDescriptor",
    **_LABELLED,
    requiredFeatureCount=c_size_t,
    requiredFeatures=POINTER(c_uint32),
    requiredLimits=POINTER(Limits),
    _queue=c_void_p * 3,
    deviceLostCallbackInfo=DeviceLostCallbackInfo,
    uncapturedErrorCallbackInfo=UncapturedErrorCallbackInfo,
)
RequestDeviceCallbackInfo = _struct(
    "RequestDeviceCallbackInfo", **_CHAINED, mode=c_uint32, callback=OnDevice, **_USER_DATA
)
BufferDescriptor = _struct(
    "BufferDescriptor", **_LABELLED, usage=c_uint64, size=c_uint64, mappedAtCreation=c_uint32
)
BufferMapCallbackInfo = _struct(
    "BufferMapCallbackInfo", **_CHAINED, mode=c_uint32, callback=OnMapped, **_USER_DATA
)
BufferBindingLayout = _struct(
    "BufferBindingLayout",
    **_CHAINED,
    type=c_uint32,
    hasDynamicOffset=c_uint32,
    minBindingSize=c_uint64,
)
BindGroupLayoutEntry = _struct(
    "BindGroupLayoutEntry",
    **_CHAINED,
    binding=c_uint32,
    visibility=c_uint64,
    bindingArraySize=c_uint32,
    buffer=BufferBindingLayout,
    _textures=c_uint64 * 8,
)
BindGroupLayoutDescriptor = _struct(
    "BindGroupLayoutDescriptor",
    **_LABELLED,
    entryCount=c_size_t,
    entries=POINTER(BindGroupLayoutEntry),
)
BindGroupEntry = _struct(
    "BindGroupEntry",
    **_CHAINED,
    binding=c_uint32,
    buffer=c_void_p,
    offset=c_uint64,
    size=c_uint64,
    _textures=c_void_p * 2,
)
BindGroupDescriptor = _struct(
    "BindGroupDescriptor",
    **_LABELLED,
    layout=c_void_p,
    entryCount=c_size_t,
    entries=POINTER(BindGroupEntry),
)
PipelineLayoutDescriptor = _struct(
    "PipelineLayoutDescriptor",
    **_LABELLED,
    bindGroupLayoutCount=c_size_t,
    bindGroupLayouts=POINTER(c_void_p),
    immediateSize=c_uint32,
)
ShaderSourceWGSL = _struct("ShaderSourceWGSL", chain=ChainedStruct, code=StringView)
ShaderModuleDescriptor = _struct("ShaderModuleDescriptor", **_LABELLED)
ComputeState = _struct(
    "ComputeState", **_CHAINED, module=c_void_p, entryPoint=StringView, _constants=c_void_p * 2
)
ComputePipelineDescriptor = _struct(
    "ComputePipelineDescriptor", **_LABELLED, layout=c_void_p, compute=ComputeState
)


def view_of(encoded: bytes) -> Any:
    """The caller keeps `encoded` alive for as long as the view is in use."""
    return StringView(ctypes.cast(c_char_p(encoded), c_void_p), len(encoded))


def text_of(view: Any) -> str:
    return ctypes.string_at(view.data, view.length).decode(errors="replace") if view.data else ""
