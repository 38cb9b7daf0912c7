"""The moderngl backend: OpenGL 4.3 compute shaders."""

import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from struct import pack
from typing import Any

import moderngl

from shadercache.backends.gl import egl
from shadercache.backends.gl import functions as gl_functions
from shadercache.backends.gl.internals import loader_of, wrap_context
from shadercache.backends.identity import identify
from shadercache.backends.interface import (
    LARGEST_BINDING,
    Adapter,
    Backend,
    Buffer,
    Read,
    T,
    rejection,
    source_for,
)
from shadercache.device import Device, Launch, Limits, Shader
from shadercache.errors import DeviceError
from shadercache.system.threads import DeviceThread

_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swiftshader", "basic render driver")
# Each needs a context, which takes time and memory to make.
_MOST_COMPILE_THREADS = 4


def adapters() -> list[Adapter]:
    """OpenGL describes a device only to a context on it, so each gets one."""
    if sys.platform != "linux":
        return [_adapter(None)]
    found, failure = [], None
    for device in egl.devices():
        try:
            found.append(_adapter(device))
        except DeviceError as error:
            failure = error
    if failure and not found:
        raise failure
    return found


def _adapter(egl_device: int | None) -> Adapter:
    thread = DeviceThread()
    try:
        context = thread.call(_create_context, egl_device)
    except DeviceError:
        thread.stop()
        raise
    return Adapter(thread.call(describe_context, context), partial(OpenGlBackend, thread, context))


def _create_context(egl_device: int | None) -> moderngl.Context:
    return wrap_context(egl.Context(egl.display_of(egl_device)) if egl_device else None)


def describe_context(context: moderngl.Context) -> Device:
    name = context.info["GL_RENDERER"]
    software = any(renderer in name.lower() for renderer in _SOFTWARE_RENDERERS)
    return Device("moderngl", name, f"OpenGL {context.info['GL_VERSION']}", software)


class OpenGlBackend(Backend):
    def __init__(self, thread: DeviceThread, context: Any, device: Device) -> None:
        self._thread = thread
        self._context = context
        self._readback: Buffer | None = None
        self._loader = loader_of(context)
        self._compile_threads: set[int] = set()
        if isinstance(self._loader, egl.Context):
            self.most_compile_threads = _MOST_COMPILE_THREADS
        self._gl = thread.call(gl_functions.Functions, self._loader.load_opengl_function)
        thread.call(context.clear_errors)  # moderngl's survey of the limits may leave some
        info = context.info
        binding_bytes = info["GL_MAX_SHADER_STORAGE_BLOCK_SIZE"]  # signed, so it may wrap
        limits = Limits(
            binding_bytes if 0 < binding_bytes < LARGEST_BINDING else LARGEST_BINDING,
            min(info["GL_MAX_COMPUTE_WORK_GROUP_COUNT"][:2]),
        )
        version = moderngl.__version__  # type: ignore[attr-defined]
        super().__init__(device, identify(device, info["GL_RENDERER"], version), limits)

    def _exclusively(self, action: Callable[..., T], *arguments: Any) -> T:
        if self.is_lost:
            raise self._loss()
        try:
            return self._thread.call(action, *arguments, timeouts=self._timeouts())
        except moderngl.Error as error:
            raise DeviceError(f"{self.device.name} failed: {error}") from error

    @contextmanager
    def compile_thread(self) -> Iterator[None]:
        """Give the thread a context of its own, which shares the device's programs."""
        try:
            context = self._loader.shared()
        except DeviceError:  # The device's own thread will do the work.
            yield
            return
        self._compile_threads.add(threading.get_ident())
        try:
            yield
        finally:
            self._compile_threads.remove(threading.get_ident())
            context.destroy()

    def _link(self, shader: Shader, binary: bytes | None, source: str) -> int:
        if threading.get_ident() not in self._compile_threads:
            return self._call(self._link_in_context, shader, binary, source)
        program = self._link_in_context(shader, binary, source)
        # Whatever the driver leaves for the first dispatch should be done in parallel too.
        self._gl.dispatch_idle(program, shader.parameter_bytes, 1 + len(shader.writable))
        return program

    def _link_in_context(self, shader: Shader, binary: bytes | None, source: str) -> int:
        if binary and (program := self._gl.adopt(binary)):
            return program
        self._context.clear_errors()  # a driver may refuse a binary, and then the text will do
        try:
            return self._gl.link(source or source_for(self.device.backend, shader))
        except ValueError as error:
            raise rejection(shader, _with_cited_lines(str(error), shader)) from None

    def _export(self, program: int) -> bytes | None:
        return self._gl.export(program)

    def _create_buffer(self, nbytes: int, usage: int = gl_functions.STATIC_COPY) -> int:
        """The default usage says that the device writes and reads it, so it belongs there."""
        name = self._gl.create_buffer(nbytes, usage)
        try:
            self._raise_any_error(f"allocate {nbytes:,} bytes")
        except DeviceError:
            self._gl.delete_buffer(name)
            raise
        # Zero is what a lost context gives.
        if not name:
            raise DeviceError(f"{self.device.name} failed to allocate {nbytes:,} bytes")
        return name

    def _destroy_buffer(self, buffer: Buffer) -> None:
        self._gl.delete_buffer(buffer.handle)

    def _prepare(
        self, program: int, launch: Launch[Buffer], offset: int, grid: tuple[int, int]
    ) -> tuple[Any, ...]:
        names, sizes = [self._arena.handle], [launch.shader.parameter_bytes]
        for buffer in launch.buffers:
            names.append(buffer.handle)
            sizes.append(buffer.nbytes)
        count = len(names)
        offsets = pack(f"{count}n", offset, *[0] * (count - 1))
        return program, count, pack(f"{count}I", *names), offsets, pack(f"{count}n", *sizes), *grid

    def _upload(self, buffer: Buffer, offset: int, address: int, nbytes: int) -> None:
        self._gl.upload(buffer.handle, offset, address, nbytes)
        self._raise_any_error(f"upload {nbytes:,} bytes")

    def _transfer(self, source: Buffer, target: Buffer, nbytes: int, offset: int) -> None:
        self._gl.copy(source.handle, offset, target.handle, 0, nbytes)
        self._raise_any_error(f"copy {nbytes:,} bytes")

    def _submit(self, steps: Sequence[Any]) -> None:
        self._dispatch(steps)
        self._gl.flush()
        self._raise_any_error("run its programs")

    def _complete(self, steps: Sequence[Any], reads: Sequence[Read]) -> list[bytearray]:
        self._dispatch(steps)
        spans = self._stage(reads)
        self._gl.finish()  # waits without the GIL, which mapping would hold
        results = [content for span in spans if (content := self._gl.read(*span))]
        self._raise_any_error("run its programs")
        if len(results) < len(reads):
            raise DeviceError(f"{self.device.name} failed to return its results")
        return results

    def _dispatch(self, steps: Sequence[Any]) -> None:
        gl, current = self._gl, None
        for program, count, names, offsets, sizes, columns, rows in steps:
            if program != current:
                gl.use_program(current := program)
            gl.bind_buffers(gl_functions.SHADER_STORAGE_BUFFER, 0, count, names, offsets, sizes)
            gl.dispatch(columns, rows, 1)
            gl.barrier(gl_functions.SHADER_STORAGE_BARRIER)
        gl.barrier(gl_functions.BUFFER_UPDATE_BARRIER)

    def _stage(self, reads: Sequence[Read]) -> list[tuple[int, int, int]]:
        """Return the buffer, offset and size at which the host will find each of `reads`.

        A driver may move a buffer that the host maps out of the GPU's memory, for good. So a GPU
        copies results to a buffer kept for that. A software driver has only one kind of memory.
        """
        if self.device.software or not reads:
            return [(buffer.handle, 0, nbytes) for buffer, nbytes in reads]
        total = sum(nbytes for _, nbytes in reads)
        if self._readback is None or self._readback.nbytes < total:
            larger = Buffer(total, self._create_buffer(total, gl_functions.STREAM_READ))
            if self._readback:
                self._destroy_buffer(self._readback)
            self._readback = larger
        spans, offset = [], 0
        for buffer, nbytes in reads:
            self._gl.copy(buffer.handle, 0, self._readback.handle, offset, nbytes)
            spans.append((self._readback.handle, offset, nbytes))
            offset += nbytes
        return spans

    def _time(self, step: Any) -> float:
        with self._timer:
            self._dispatch([step])
        self._complete([], [])
        return float(1e-9 * self._timer.elapsed)

    @cached_property
    def _timer(self) -> Any:
        return self._context.query(time=True)

    def _raise_any_error(self, attempt: str) -> None:
        """OpenGL skips a call that fails, and says so only when asked."""
        if (error := self._context.error) != "GL_NO_ERROR":
            self._context.clear_errors()
            raise DeviceError(f"{self.device.name} failed to {attempt}: {error}")


def _with_cited_lines(log: str, shader: Shader) -> str:
    """The rewrite keeps the numbers of lines. Mesa cites one as `0:12`, and NVIDIA as `0(12)`."""
    cited = set(map(int, re.findall(r"\b0[:(](\d+)", log)))
    lines = enumerate(shader.wgsl.splitlines(), 1)
    return "\n".join([log.strip(), *(f"{n:4} | {line.strip()}" for n, line in lines if n in cited)])
