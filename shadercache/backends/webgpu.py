"""The wgpu backend: Vulkan, Metal or Direct3D 12.

Binding and dispatching call wgpu-native's C functions directly, because the Python wrappers
cost several times what the calls do. That is why the version of wgpu is pinned.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import wgpu
from wgpu.backends.wgpu_native import ffi, gpu, lib
from wgpu.backends.wgpu_native._api import libf as checked_lib
from wgpu.backends.wgpu_native.extras import set_instance_extras

from shadercache.backends.identity import identify
from shadercache.backends.interface import Adapter, Backend, Buffer, Read, T, Upload, rejection
from shadercache.device import Device, Launch, Limits, Shader
from shadercache.errors import DeviceError

_STORAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
_STAGING = wgpu.BufferUsage.MAP_READ | wgpu.BufferUsage.COPY_DST
_MOST_BIND_GROUPS = 4096
# Shaders index with signed 32-bit integers.
_LARGEST_BINDING = 2**31 - 16


def adapters() -> list[Adapter]:
    # wgpu's OpenGL backend would unbind the host's context. The call raises if the host has
    # already made the instance, and then there is nothing left to prevent.
    with suppress(RuntimeError):
        set_instance_extras(backends=["Primary"])
    found = [a for a in gpu.enumerate_adapters_sync() if "GL" not in a.info["backend_type"]]
    found.sort(key=lambda adapter: adapter.info["adapter_type"] != "DiscreteGPU")
    return [Adapter(_describe(a.info), partial(WebGpuBackend, a)) for a in found]


def _describe(info: wgpu.GPUAdapterInfo) -> Device:
    driver = f"{info['backend_type']} {info['description']}".strip()
    return Device("wgpu", info["device"], driver, software=info["adapter_type"] == "CPU")


@dataclass(frozen=True, eq=False)
class _Program:
    pipeline: Any
    layout: Any


class WebGpuBackend(Backend):
    def __init__(self, adapter: wgpu.GPUAdapter, device: Device) -> None:
        try:
            self._gpu: Any = adapter.request_device_sync()
        except (RuntimeError, wgpu.GPUError) as error:
            raise DeviceError(f"wgpu cannot open {device.name}: {error}") from error
        self._lock = threading.RLock()
        self._bind_groups: dict[tuple[object, ...], Any] = {}
        self._staging: Any = None
        granted = self._gpu.limits
        binding_bytes = min(
            granted["max-storage-buffer-binding-size"], granted["max-buffer-size"], _LARGEST_BINDING
        )
        limits = Limits(binding_bytes, granted["max-compute-workgroups-per-dimension"])
        super().__init__(device, identify(device, adapter.info["device"], wgpu.__version__), limits)

    def _exclusively(self, action: Callable[..., T], *arguments: Any) -> T:
        with self._lock:
            try:
                return action(*arguments)
            except (RuntimeError, wgpu.GPUError) as error:
                raise DeviceError(f"{self.device.name} failed: {error}") from error

    def _link(self, shader: Shader) -> _Program:
        bindings = [
            {"type": "read-only-storage", "has_dynamic_offset": True},
            *({"type": "storage" if w else "read-only-storage"} for w in shader.writable),
        ]
        entries = [
            {"binding": index, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": binding}
            for index, binding in enumerate(bindings)
        ]
        try:
            layout = self._gpu.create_bind_group_layout(entries=entries)
            module = self._gpu.create_shader_module(code=shader.wgsl)
            pipeline = self._gpu.create_compute_pipeline(
                layout=self._gpu.create_pipeline_layout(bind_group_layouts=[layout]),
                compute={"module": module, "entry_point": "main"},
            )
        except wgpu.GPUError as error:
            raise rejection(shader, str(error)) from error
        return _Program(pipeline, layout)

    def _create_buffer(self, nbytes: int) -> Any:
        return self._gpu.create_buffer(size=nbytes, usage=_STORAGE)

    def _destroy_buffer(self, buffer: Buffer) -> None:
        # Searching for the groups that name this buffer costs more than making the rest again.
        self._bind_groups.clear()
        buffer.handle.destroy()

    def _prepare(
        self, program: _Program, launch: Launch[Buffer], offset: int, grid: tuple[int, int]
    ) -> tuple[Any, ...]:
        key = (program, self._arena, launch.buffers)
        group = self._bind_groups.get(key)
        if group is None:
            if len(self._bind_groups) >= _MOST_BIND_GROUPS:
                self._bind_groups.clear()
            group = self._bind_groups[key] = self._bind(program, launch)
        return program.pipeline._internal, group, ffi.new("uint32_t *", offset), *grid

    def _bind(self, program: _Program, launch: Launch[Buffer]) -> Any:
        buffers = (self._arena, *launch.buffers)
        entries = ffi.new("WGPUBindGroupEntry[]", len(buffers))
        for index, buffer in enumerate(buffers):
            entry = entries[index]
            entry.binding, entry.buffer, entry.size = index, buffer.handle._internal, buffer.nbytes
        entries[0].size = launch.shader.parameter_bytes
        descriptor = ffi.new(
            "WGPUBindGroupDescriptor *",
            {"layout": program.layout._internal, "entryCount": len(buffers), "entries": entries},
        )
        group = checked_lib.wgpuDeviceCreateBindGroup(self._gpu._internal, descriptor)
        return ffi.gc(group, lib.wgpuBindGroupRelease)

    def _submit(
        self, steps: Sequence[Any], uploads: Sequence[Upload], reads: Sequence[Read]
    ) -> list[bytearray]:
        queue = self._gpu.queue
        for buffer, data in uploads:
            queue.write_buffer(buffer.handle, 0, data)
        encoder = self._gpu.create_command_encoder()
        if steps:
            _encode(encoder, steps)
        spans, end = [], 0
        staging = self._staging_for(sum(nbytes for _, nbytes in reads))
        for buffer, nbytes in reads:
            encoder.copy_buffer_to_buffer(buffer.handle, 0, staging, end, nbytes)
            spans.append(slice(end, end + nbytes))
            end += nbytes
        queue.submit([encoder.finish()])
        if not reads:
            return []
        staging.map_sync("READ_NOSYNC", 0, end)
        try:
            mapped = staging.read_mapped(0, end, copy=False)
            return [bytearray(mapped[span]) for span in spans]
        finally:
            staging.unmap()

    def _staging_for(self, nbytes: int) -> Any:
        if self._staging is None or self._staging.size < nbytes:
            self._staging = self._gpu.create_buffer(size=nbytes, usage=_STAGING)
        return self._staging


def _encode(encoder: Any, steps: Sequence[Any]) -> None:
    """Errors in these unchecked calls surface when the encoder is finished."""
    compute = encoder.begin_compute_pass()
    target = compute._internal
    set_pipeline = lib.wgpuComputePassEncoderSetPipeline
    set_bind_group = lib.wgpuComputePassEncoderSetBindGroup
    dispatch = lib.wgpuComputePassEncoderDispatchWorkgroups
    for pipeline, group, offset, columns, rows in steps:
        set_pipeline(target, pipeline)
        set_bind_group(target, 0, group, 1, offset)
        dispatch(target, columns, rows, 1)
    compute.end()
