"""The wgpu backend: Vulkan, Metal or Direct3D 12."""

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Sequence
from ctypes import byref, c_size_t, c_uint32, c_void_p, pointer
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, cast

from shadercache.backends.host_memory import copy_from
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
from shadercache.backends.wgpu.bind_groups import BindGroupCache
from shadercache.device import Device, Launch, Limits, Shader
from shadercache.errors import DeviceError
from shadercache.system.threads import DeviceThread, FairLock

if TYPE_CHECKING:
    from shadercache.backends.wgpu.timer import Timer

STORAGE = wgpu.BufferUsage_Storage | wgpu.BufferUsage_CopySrc | wgpu.BufferUsage_CopyDst
_READBACK = wgpu.BufferUsage_MapRead | wgpu.BufferUsage_CopyDst
_ONE_OFFSET = c_size_t(1)
_ENTRY_POINT = b"main"
_PREAMBLE = re.compile(r"\A.*?Shader (?:'' parsing|validation) error: ", re.DOTALL)
# wgpu keeps a copy of each upload until it has run. Copies this small come from memory that its
# allocator uses again, and a GPU fetches one while the host makes the next.
_PIECE_BYTES = 2 << 20
_MOST_PIECES_ON_HARDWARE = 8
# Waking a thread takes some 50 microseconds, so a wait begins by polling. A software driver needs
# the core, so there each turn offers it up, and Windows, which has no such call, does not poll.
_HARDWARE_POLL_SECONDS = 1e-3
_SOFTWARE_POLL_SECONDS = 0 if sys.platform == "win32" else 0.25e-3
_CALLBACK_SECONDS = 10


@dataclass(frozen=True, eq=False)
class _Program:
    pipeline: c_void_p
    layout: c_void_p


class WebGpuBackend(Backend):
    most_compile_threads = 64
    _usage = STORAGE

    def __init__(self, adapter: int, name: str, device: Device) -> None:
        self._lock = FairLock()
        # wgpu-native's wait has no timeout, so a thread that can be abandoned makes the call.
        self._waiter = DeviceThread("shadercache-wgpu")
        self._is_waiting = False
        self._unreleased: list[Buffer] = []
        self._per_thread = threading.local()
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
        self._bind_groups = BindGroupCache(self._bind)
        self._readback: Buffer | None = None
        self._staged_bytes = 0  # of uploads not yet submitted
        self._held_bytes = 0  # of uploads not yet waited for

        self._gpu = self._open(adapter, name)
        self._queue = wgpu.get_queue(self._gpu)
        self._has_timer = wgpu.has_enabled(self._gpu, wgpu.FeatureName_TimestampQuery)
        has_subgroups = bool(wgpu.has_enabled(self._gpu, wgpu.NativeFeature_Subgroup))
        given = structs.Limits()
        wgpu.get_device_limits(self._gpu, byref(given))
        binding_bytes = min(given.maxStorageBufferBindingSize, given.maxBufferSize, LARGEST_BINDING)
        limits = Limits(binding_bytes, given.maxComputeWorkgroupsPerDimension, has_subgroups)
        super().__init__(device, identify(device, name, wgpu.VERSION), limits)

    def _open(self, adapter: int, name: str) -> int:
        """Return a device with the best that the adapter has."""
        wanted = (wgpu.FeatureName_TimestampQuery, wgpu.NativeFeature_Subgroup)
        features = [feature for feature in wanted if wgpu.has_feature(adapter, feature)]
        limits = structs.Limits()
        wgpu.get_limits(adapter, byref(limits))
        replies: list[tuple[int | None, str]] = []
        descriptor = structs.DeviceDescriptor(requiredLimits=pointer(limits))
        descriptor.requiredFeatureCount = len(features)
        descriptor.requiredFeatures = (c_uint32 * len(features))(*features)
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

    def release(self, buffer: Buffer) -> None:
        # The garbage collector can call this on the very thread that the lock's holder waits for.
        if self._waiter.is_current():
            self._unreleased.append(buffer)
        else:
            super().release(buffer)

    def _exclusively(self, action: Callable[..., T], *arguments: Any) -> T:
        return self._lock.call(lambda: self._enter(action, arguments))

    def _enter(self, action: Callable[..., T], arguments: tuple[Any, ...]) -> T:
        if self.is_lost:
            raise self._loss()
        if self._is_waiting:  # A wait was interrupted, and holds wgpu's locks until it ends.
            self._block()
        while self._unreleased:
            self._release(self._unreleased.pop())
        return action(*arguments)

    def _link(self, shader: Shader, binary: bytes | None, source: str) -> _Program:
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

    def _create_buffer(self, nbytes: int, usage: int = 0) -> Any:
        descriptor = structs.BufferDescriptor(usage=usage or self._usage, size=nbytes)
        handle = wgpu.create_buffer(self._gpu, byref(descriptor))
        self._raise_any_error(f"allocate {nbytes:,} bytes")
        return handle

    def _destroy_buffer(self, buffer: Buffer) -> None:
        if self._staged_bytes:  # submitting an upload to a destroyed buffer would abort the process
            self._enqueue(None)
        wgpu.destroy_buffer(buffer.handle)

    def _prepare(
        self, program: _Program, launch: Launch[Buffer], offset: int, grid: tuple[int, int]
    ) -> tuple[Any, ...]:
        group = self._bind_groups.get(program, self._arena, launch)
        return program.pipeline, group, offset.to_bytes(4, sys.byteorder), *grid

    def _bind(self, program: _Program, arena: Buffer, launch: Launch[Buffer]) -> Any:
        pack = structs.pack_bind_group_entry
        entries = pack(0, 0, arena.handle.value, 0, launch.shader.parameter_bytes, 0, 0)
        for index, buffer in enumerate(launch.buffers, 1):
            entries += pack(0, index, buffer.handle.value, 0, buffer.nbytes, 0, 0)
        descriptor = structs.BindGroupDescriptor(
            layout=program.layout, entryCount=1 + len(launch.buffers), entries=entries
        )
        group = wgpu.create_bind_group(self._gpu, byref(descriptor))
        self._raise_any_error(f"bind the buffers of {launch.shader.name}")
        return group

    def _submit(self, steps: Sequence[Any]) -> None:
        self._enqueue(self._encode(steps))

    def _complete(self, steps: Sequence[Any], reads: Sequence[Read]) -> list[bytearray]:
        return self._read_after(self._encode(steps), reads)

    def _time(self, step: Any) -> float | None:
        if not self._has_timer:
            self._complete([step], [])
            return None
        timer = self._timer
        encoder = self._encode([step], timer.pass_descriptor)
        timer.resolve(encoder)
        reads = [(Buffer(timer.NBYTES, timer.stamps), timer.NBYTES)]
        return timer.seconds(*self._read_after(encoder, reads))

    @cached_property
    def _timer(self) -> "Timer":
        from shadercache.backends.wgpu.timer import Timer

        return Timer(self._gpu, self._queue, self._create_buffer(Timer.NBYTES, Timer.USAGE))

    def _upload(self, buffer: Buffer, offset: int, address: int, nbytes: int) -> None:
        most_held = _PIECE_BYTES * (1 if self.device.software else _MOST_PIECES_ON_HARDWARE)
        for start in range(0, nbytes, _PIECE_BYTES):
            if self._staged_bytes >= _PIECE_BYTES or self._held_bytes >= most_held:
                self._enqueue(None)
                if self._held_bytes >= most_held:
                    self._wait()
            size = min(_PIECE_BYTES, nbytes - start)
            try:
                wgpu.write_buffer(self._queue, buffer.handle, offset + start, address + start, size)
            finally:
                self._staged_bytes += size
                self._held_bytes += size
            self._raise_any_error(f"upload {nbytes:,} bytes")

    def _transfer(self, source: Buffer, target: Buffer, nbytes: int, offset: int) -> None:
        encoder = self._encode([])
        wgpu.copy(encoder, source.handle, offset, target.handle, 0, nbytes)
        self._enqueue(encoder, f"copy {nbytes:,} bytes")

    def _encode(self, steps: Sequence[Any], pass_descriptor: object = None) -> Any:
        """Return an encoder that holds `steps`. Their errors surface when it is finished."""
        encoder = wgpu.create_encoder(self._gpu, None)
        if steps:
            target = wgpu.begin_pass(encoder, pass_descriptor)
            set_group, dispatch = wgpu.set_bind_group, wgpu.dispatch
            current = None
            for pipeline, group, offset, columns, rows in steps:
                if pipeline is not current:
                    wgpu.set_pipeline(target, current := pipeline)
                set_group(target, 0, group, _ONE_OFFSET, offset)
                dispatch(target, columns, rows, 1)
            wgpu.end_pass(target)
        return encoder

    def _enqueue(self, encoder: c_void_p | None, attempt: str = "run its programs") -> None:
        """Submit the uploads that wgpu has staged, and then any commands."""
        # lavapipe would wait for the last submission inside this one, with no deadline.
        if self.device.software and not wgpu.poll(self._gpu, False, None):
            self._wait()
        if encoder is None:
            wgpu.submit(self._queue, 0, None)
        else:
            commands = wgpu.finish(encoder, None)
            self._raise_any_error(attempt)  # submitting them would abort the process
            wgpu.submit(self._queue, 1, byref(commands))
        self._staged_bytes = 0

    def _wait(self) -> None:
        """Wait for all that was submitted."""
        self._held_bytes, software = 0, self.device.software
        seconds = _SOFTWARE_POLL_SECONDS if software else _HARDWARE_POLL_SECONDS
        until = time.perf_counter() + seconds
        while time.perf_counter() < until:
            if wgpu.poll(self._gpu, False, None):
                return
            if software:
                os.sched_yield()
        self._block()

    def _block(self, until: object = None) -> None:
        self._is_waiting = True
        self._waiter.call(wgpu.poll_slowly, self._gpu, True, until, timeouts=self._timeouts())
        self._is_waiting = False

    def _read_after(self, encoder: c_void_p, reads: Sequence[Read]) -> list[bytearray]:
        # The buffer is put back only after a read that succeeds, since another may leave it mapped.
        readback, self._readback = self._readback, None
        *offsets, total = accumulate((nbytes for _, nbytes in reads), initial=0)
        if readback is None or readback.nbytes < total:
            readback = Buffer(total, self._create_buffer(total, _READBACK))
        for (buffer, nbytes), offset in zip(reads, offsets, strict=True):
            wgpu.copy(encoder, buffer.handle, 0, readback.handle, offset, nbytes)
        self._enqueue(encoder)
        self._wait()
        self._raise_any_error("run its programs")
        results = []
        if reads:
            address = self._map(readback, total)
            results = [
                copy_from(address + at, n) for (_, n), at in zip(reads, offsets, strict=True)
            ]
            wgpu.unmap_buffer(readback.handle)
        self._readback = readback
        return results

    def _map(self, readback: Buffer, nbytes: int) -> int:
        """Map a buffer that the device has finished with, and return its address.

        Asking any earlier would call back on the waiting thread, which Python may be ending.
        """
        self._mappings.clear()
        wgpu.map_buffer(readback.handle, wgpu.MapMode_Read, 0, nbytes, self._on_mapped)
        if not wgpu.poll(self._gpu, False, None):
            self._block()
        self._raise_any_error("return its results")
        # On the host's device, a thread of the host's may have polled first, and be calling back.
        until = time.perf_counter() + _CALLBACK_SECONDS
        while not self._mappings and time.perf_counter() < until:
            time.sleep(_HARDWARE_POLL_SECONDS)
        if self._mappings != [wgpu.MapAsyncStatus_Success]:
            raise DeviceError(f"{self.device.name} failed to return its results")
        return int(wgpu.mapped_range(readback.handle, 0, nbytes))

    @property
    def _errors(self) -> list[str]:
        """wgpu reports an error on the thread that caused it, and several may be linking."""
        return cast("list[str]", vars(self._per_thread).setdefault("errors", []))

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
