"""The wgpu backend: Vulkan, Metal or Direct3D 12."""

import ctypes
import re
import threading
from collections.abc import Callable, Sequence
from ctypes import byref, c_uint32, c_void_p, pointer
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from shadercache.backends.identity import identify
from shadercache.backends.interface import (
    LARGEST_BINDING,
    Backend,
    Buffer,
    Read,
    T,
    rejection,
)
from shadercache.backends.wgpu import functions as wgpu
from shadercache.backends.wgpu import structs
from shadercache.device import Device, Launch, Limits, Shader
from shadercache.errors import DeviceError

if TYPE_CHECKING:
    from shadercache.backends.wgpu.timer import Timer

_STORAGE = wgpu.BufferUsage_Storage | wgpu.BufferUsage_CopySrc | wgpu.BufferUsage_CopyDst
_READBACK = wgpu.BufferUsage_MapRead | wgpu.BufferUsage_CopyDst
_ENTRY_POINT = b"main"
_PREAMBLE = re.compile(r"\A.*?Shader (?:'' parsing|validation) error: ", re.DOTALL)
_MOST_BIND_GROUPS = 4096
# wgpu keeps a copy of each upload until it has been submitted and has run.
_MOST_STAGED_BYTES = 2 << 20


@dataclass(frozen=True, eq=False)
class _Program:
    pipeline: c_void_p
    layout: c_void_p


class WebGpuBackend(Backend):
    def __init__(self, adapter: int, name: str, device: Device) -> None:
        self._lock = threading.RLock()
        self._errors: list[str] = []
        self._on_error = structs.OnError(lambda _, __, text: self._note_error(text))
        self._losses: list[str] = []
        # Without this callback, wgpu aborts the process when the device is lost.
        self._on_loss = structs.OnError(
            lambda _, __, why: self._losses.append(structs.text_of(why))
        )
        self._mappings: list[int] = []
        # A callback written in Python would swallow the Ctrl-C that came during the wait for it.
        self._on_mapped = structs.BufferMapCallbackInfo(
            mode=wgpu.CallbackMode_AllowProcessEvents,
            callback=structs.OnMapped(self._mappings.append),
        )
        self._bind_groups: dict[tuple[object, ...], c_void_p] = {}
        self._readback: Buffer | None = None
        self._staged_bytes = 0

        self._has_timer = wgpu.has_feature(adapter, wgpu.FeatureName_TimestampQuery)
        best = structs.Limits()
        wgpu.get_limits(adapter, byref(best))
        self._gpu = self._request_device(adapter, best, name)
        self._queue = wgpu.get_queue(self._gpu)
        binding_bytes = min(best.maxStorageBufferBindingSize, best.maxBufferSize, LARGEST_BINDING)
        limits = Limits(binding_bytes, best.maxComputeWorkgroupsPerDimension)
        super().__init__(device, identify(device, name, wgpu.VERSION), limits)

    def _request_device(self, adapter: int, limits: Any, name: str) -> int:
        replies: list[tuple[int | None, str]] = []
        descriptor = structs.DeviceDescriptor(requiredLimits=pointer(limits))
        if self._has_timer:
            descriptor.requiredFeatureCount = 1
            descriptor.requiredFeatures = pointer(c_uint32(wgpu.FeatureName_TimestampQuery))
        descriptor.uncapturedErrorCallbackInfo.callback = self._on_error
        descriptor.deviceLostCallbackInfo.mode = wgpu.CallbackMode_AllowProcessEvents
        descriptor.deviceLostCallbackInfo.callback = self._on_loss
        on_reply = structs.RequestDeviceCallbackInfo(
            mode=wgpu.CallbackMode_AllowProcessEvents,
            callback=structs.OnDevice(lambda _, d, why: replies.append((d, structs.text_of(why)))),
        )
        wgpu.request_device(adapter, byref(descriptor), on_reply)  # it replies before it returns
        ((handle, problem),) = replies
        if not handle:
            raise DeviceError(f"wgpu cannot open {name}: {problem}")
        return handle

    def _exclusively(self, action: Callable[..., T], *arguments: Any) -> T:
        with self._lock:
            return action(*arguments)

    def _link(self, shader: Shader, linked: bytes | None, source: str) -> _Program:
        code = shader.wgsl.encode()
        wgsl = structs.ShaderSourceWGSL(code=structs.view_of(code))
        wgsl.chain.sType = wgpu.SType_ShaderSourceWGSL
        descriptor = structs.ShaderModuleDescriptor(pointer(wgsl.chain))
        # By default wgpu also counts the turns of every loop, in case a shader never ends.
        checks = wgpu.ShaderRuntimeChecks_BoundsChecks
        module = wgpu.create_shader_module(self._gpu, byref(descriptor), checks)
        if self._errors:
            raise rejection(shader, _PREAMBLE.sub("", self._take_errors()))
        layout = self._layout(shader)
        descriptor = structs.PipelineLayoutDescriptor(
            bindGroupLayoutCount=1, bindGroupLayouts=(c_void_p * 1)(layout)
        )
        pipeline_layout = wgpu.create_pipeline_layout(self._gpu, byref(descriptor))
        descriptor = structs.ComputePipelineDescriptor(
            layout=pipeline_layout,
            compute=structs.ComputeState(module=module, entryPoint=structs.view_of(_ENTRY_POINT)),
        )
        pipeline = wgpu.create_pipeline(self._gpu, byref(descriptor))
        if self._errors:
            raise rejection(shader, self._take_errors())
        return _Program(pipeline, layout)

    def _export(self, program: _Program) -> None:
        """wgpu-native has no pipeline cache."""

    def _layout(self, shader: Shader) -> Any:
        entries = (structs.BindGroupLayoutEntry * (1 + len(shader.writable)))()
        for index, writable in enumerate((False, *shader.writable)):
            entry = entries[index]
            entry.binding, entry.visibility = index, wgpu.ShaderStage_Compute
            entry.buffer.type = (
                wgpu.BufferBindingType_Storage
                if writable
                else wgpu.BufferBindingType_ReadOnlyStorage
            )
        entries[0].buffer.hasDynamicOffset = True
        descriptor = structs.BindGroupLayoutDescriptor(entryCount=len(entries), entries=entries)
        return wgpu.create_bind_group_layout(self._gpu, byref(descriptor))

    def _create_buffer(self, nbytes: int, usage: int = _STORAGE) -> Any:
        descriptor = structs.BufferDescriptor(usage=usage, size=nbytes)
        handle = wgpu.create_buffer(self._gpu, byref(descriptor))
        self._raise_any_error(f"allocate {nbytes:,} bytes")
        return handle

    def _destroy_buffer(self, buffer: Buffer) -> None:
        # Searching for the groups that name this buffer costs more than making the rest again.
        self._bind_groups.clear()
        self._flush_uploads()  # submitting one for a destroyed buffer would abort the process
        wgpu.destroy_buffer(buffer.handle)

    def _prepare(
        self, program: _Program, launch: Launch[Buffer], offset: int, grid: tuple[int, int]
    ) -> tuple[Any, ...]:
        key = (program, self._arena, launch.buffers)
        group = self._bind_groups.get(key)
        if group is None:
            if len(self._bind_groups) >= _MOST_BIND_GROUPS:
                self._bind_groups.clear()
            group = self._bind_groups[key] = self._bind(program, launch)
        return program.pipeline, group, byref(c_uint32(offset)), *grid

    def _bind(self, program: _Program, launch: Launch[Buffer]) -> Any:
        buffers = (self._arena, *launch.buffers)
        entries = (structs.BindGroupEntry * len(buffers))()
        for index, buffer in enumerate(buffers):
            entry = entries[index]
            entry.binding, entry.buffer, entry.size = index, buffer.handle, buffer.nbytes
        entries[0].size = launch.shader.parameter_bytes
        descriptor = structs.BindGroupDescriptor(
            layout=program.layout, entryCount=len(entries), entries=entries
        )
        group = wgpu.create_bind_group(self._gpu, byref(descriptor))
        self._raise_any_error(f"bind the buffers of {launch.shader.name}")
        return group

    def _submit(self, steps: Sequence[Any], reads: Sequence[Read]) -> list[bytearray]:
        encoder = wgpu.create_encoder(self._gpu, None)
        if steps:
            _encode(encoder, steps)
        return self._complete(encoder, reads)

    def _time(self, step: Any) -> float | None:
        if not self._has_timer:
            self._submit([step], [(self._arena, 4)])
            return None
        timer, encoder = self._timer, wgpu.create_encoder(self._gpu, None)
        _encode(encoder, [step], timer.pass_descriptor)
        timer.resolve(encoder)
        (stamps,) = self._complete(encoder, [(Buffer(timer.NBYTES, timer.stamps), timer.NBYTES)])
        return timer.seconds(stamps)

    @cached_property
    def _timer(self) -> "Timer":
        from shadercache.backends.wgpu.timer import Timer

        return Timer(self._gpu, self._queue, self._create_buffer(Timer.NBYTES, Timer.USAGE))

    def _complete(self, encoder: c_void_p, reads: Sequence[Read]) -> list[bytearray]:
        spans, end = [], 0
        readback = self._take_readback(sum(nbytes for _, nbytes in reads))
        for buffer, nbytes in reads:
            wgpu.copy(encoder, buffer.handle, 0, readback.handle, end, nbytes)
            spans.append(slice(end, end + nbytes))
            end += nbytes
        commands = wgpu.finish(encoder, None)
        self._raise_any_error("run its programs")  # submitting them would abort the process
        wgpu.submit(self._queue, 1, byref(commands))
        self._staged_bytes = 0
        results = self._read(readback, spans) if reads else []
        self._readback = readback
        return results

    def _upload(self, buffer: Buffer, offset: int, address: int, nbytes: int) -> None:
        if self._staged_bytes >= _MOST_STAGED_BYTES:
            self._flush_uploads()
        wgpu.write_buffer(self._queue, buffer.handle, offset, address, nbytes)
        self._raise_any_error(f"upload {nbytes:,} bytes")
        self._staged_bytes += nbytes

    def _transfer(self, source: Buffer, target: Buffer, nbytes: int) -> None:
        encoder = wgpu.create_encoder(self._gpu, None)
        wgpu.copy(encoder, source.handle, 0, target.handle, 0, nbytes)
        commands = wgpu.finish(encoder, None)
        self._raise_any_error(f"copy {nbytes:,} bytes")
        wgpu.submit(self._queue, 1, byref(commands))

    def _flush_uploads(self) -> None:
        if self._staged_bytes:
            self._staged_bytes = 0
            wgpu.submit(self._queue, 0, None)
            wgpu.poll(self._gpu, True, None)

    def _take_readback(self, nbytes: int) -> Buffer:
        """It is put back only after a run that succeeds, since another may leave it mapped."""
        readback, self._readback = self._readback, None
        if readback is None or readback.nbytes < nbytes:
            return Buffer(nbytes, self._create_buffer(nbytes, _READBACK))
        return readback

    def _read(self, readback: Buffer, spans: Sequence[slice]) -> list[bytearray]:
        nbytes = spans[-1].stop
        self._mappings.clear()
        wgpu.map_buffer(readback.handle, wgpu.MapMode_Read, 0, nbytes, self._on_mapped)
        while not self._mappings:
            wgpu.poll(self._gpu, True, None)
        self._raise_any_error("run its programs")
        if self._mappings[-1] != wgpu.MapAsyncStatus_Success:
            raise DeviceError(f"{self.device.name} failed to return its results")
        address = wgpu.mapped_range(readback.handle, 0, nbytes)
        mapped = memoryview((ctypes.c_ubyte * nbytes).from_address(address))
        results = [bytearray(mapped[span]) for span in spans]
        wgpu.unmap_buffer(readback.handle)
        return results

    def _note_error(self, text: Any) -> None:
        self._errors.append(structs.text_of(text))

    def _take_errors(self) -> str:
        first = self._errors[0]  # the rest follow from it
        self._errors.clear()
        return first

    def _raise_any_error(self, attempt: str) -> None:
        """wgpu reports a failure through a callback, and returns an invalid object."""
        if self._losses or self._errors:
            cause = self._losses[0] if self._losses else self._take_errors()
            raise DeviceError(f"{self.device.name} failed to {attempt}: {cause}")


def _encode(encoder: c_void_p, steps: Sequence[Any], descriptor: object = None) -> None:
    """Errors in these calls surface when the encoder is finished."""
    target = wgpu.begin_pass(encoder, descriptor)
    set_pipeline, set_bind_group, dispatch = wgpu.set_pipeline, wgpu.set_bind_group, wgpu.dispatch
    for pipeline, group, offset, columns, rows in steps:
        set_pipeline(target, pipeline)
        set_bind_group(target, 0, group, 1, offset)
        dispatch(target, columns, rows, 1)
    wgpu.end_pass(target)
