"""OpenGL calls made through ctypes, because moderngl holds the GIL while the driver works."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_int, c_ssize_t, c_ubyte, c_uint, c_uint64, c_void_p
from typing import Any

from shadercache.backends.host_memory import copy_from
from shadercache.errors import DeviceError

COMPUTE_SHADER = 0x91B9
LINK_STATUS = 0x8B82
PROGRAM_BINARY_LENGTH = 0x8741
COPY_READ_BUFFER = 0x8F36
COPY_WRITE_BUFFER = 0x8F37
STREAM_READ = 0x88E1
STATIC_COPY = 0x88E6
MAP_READ = 0x1
SHADER_STORAGE_BUFFER = 0x90D2
SHADER_STORAGE_BARRIER = 0x2000
BUFFER_UPDATE_BARRIER = 0x200
PIXEL_BUFFER_BARRIER = 0x80
ALL_BARRIERS = -1
PIXEL_PACK_BUFFER = 0x88EB
PIXEL_UNPACK_BUFFER = 0x88EC
TEXTURE_2D = 0x0DE1
TEXTURE_WIDTH, TEXTURE_HEIGHT, TEXTURE_INTERNAL_FORMAT = 0x1000, 0x1001, 0x1003
COMMANDS_COMPLETE = 0x9117
TIMEOUT_IGNORED = 2**64 - 1

_LOG_BYTES = 16384
_FORMAT_BYTES = 4
_LARGE_UPLOAD_BYTES = 1 << 17


class Functions:
    def __init__(self, address_of: Callable[[str], int]) -> None:
        def load(name: str, result: Any, *parameters: Any, slow: bool = False) -> Any:
            address = address_of(name)
            if not address:
                raise DeviceError(f"the OpenGL driver lacks {name}")
            # Quick calls keep the GIL: winning it back from a busy thread takes milliseconds.
            prototype = ctypes.CFUNCTYPE if slow else ctypes.PYFUNCTYPE
            return prototype(result, *parameters)(address)

        pointer = c_void_p
        # Converting arguments is half the cost of these four calls, which every launch makes. So
        # they declare none, and take `int` for 32 bits and bytes for a pointer.
        self.use_program = load("glUseProgram", None)
        self.bind_buffers = load("glBindBuffersRange", None)
        self.barrier = load("glMemoryBarrier", None)
        self.dispatch = load("glDispatchCompute", None, slow=True)
        self.flush = load("glFlush", None)
        self.finish = load("glFinish", None, slow=True)
        self._create_shader = load("glCreateShader", c_uint, c_uint)
        self._set_source = load("glShaderSource", None, c_uint, c_int, pointer, pointer)
        self._compile = load("glCompileShader", None, c_uint, slow=True)
        self._shader_log = load("glGetShaderInfoLog", None, c_uint, c_int, pointer, pointer)
        self._delete_shader = load("glDeleteShader", None, c_uint)
        self._create_program = load("glCreateProgram", c_uint)
        self._attach = load("glAttachShader", None, c_uint, c_uint)
        self._link = load("glLinkProgram", None, c_uint, slow=True)
        self._query = load("glGetProgramiv", None, c_uint, c_uint, pointer, slow=True)
        self._program_log = load("glGetProgramInfoLog", None, c_uint, c_int, pointer, pointer)
        self.delete_program = load("glDeleteProgram", None, c_uint)
        self._get_binary = load("glGetProgramBinary", None, c_uint, c_int, *[pointer] * 3)
        self._set_binary = load("glProgramBinary", None, c_uint, c_uint, pointer, c_int, slow=True)
        self._bind_buffer = load("glBindBuffer", None, c_uint, c_uint)
        self._name_buffers = load("glGenBuffers", None, c_int, pointer)
        self._reserve = load("glBufferData", None, c_uint, c_ssize_t, pointer, c_uint, slow=True)
        self._delete_buffers = load("glDeleteBuffers", None, c_int, pointer, slow=True)
        span = (c_uint, c_ssize_t, c_ssize_t, pointer)
        self._write_little = load("glBufferSubData", None, *span)
        self._write_much = load("glBufferSubData", None, *span, slow=True)
        self._copy = load("glCopyBufferSubData", None, c_uint, c_uint, *[c_ssize_t] * 3)
        self._map = load("glMapBufferRange", pointer, c_uint, c_ssize_t, c_ssize_t, c_uint)
        self._unmap = load("glUnmapBuffer", c_ubyte, c_uint)
        self._fence = load("glFenceSync", pointer, c_uint, c_uint, slow=True)
        self._wait_on_device = load("glWaitSync", None, pointer, c_uint, c_uint64)
        self._wait_on_host = load("glClientWaitSync", c_uint, pointer, c_uint, c_uint64, slow=True)
        self._delete_fence = load("glDeleteSync", None, pointer)
        self._bind_texture = load("glBindTexture", None, c_uint, c_uint)
        self._name_textures = load("glGenTextures", None, c_int, pointer)
        self._delete_textures = load("glDeleteTextures", None, c_int, pointer)
        self._reserve_image = load("glTexImage2D", None, *[c_uint] * 8, pointer)
        self._query_texture = load("glGetTexLevelParameteriv", None, *[c_uint] * 3, pointer)
        self._get_image = load("glGetTexImage", None, *[c_uint] * 4, pointer, slow=True)
        self._set_image = load("glTexSubImage2D", None, *[c_uint] * 8, pointer, slow=True)

    def create_buffer(self, nbytes: int, usage: int) -> int:
        buffer = c_uint()
        self._name_buffers(1, ctypes.byref(buffer))
        self._bind_buffer(COPY_WRITE_BUFFER, buffer)
        self._reserve(COPY_WRITE_BUFFER, nbytes, None, usage)
        return buffer.value

    def delete_buffer(self, buffer: int) -> None:
        self._delete_buffers(1, ctypes.byref(c_uint(buffer)))

    def upload(self, buffer: int, offset: int, address: int, nbytes: int) -> None:
        self._bind_buffer(COPY_WRITE_BUFFER, buffer)
        write = self._write_much if nbytes >= _LARGE_UPLOAD_BYTES else self._write_little
        write(COPY_WRITE_BUFFER, offset, nbytes, address)

    def copy(self, source: int, start: int, target: int, offset: int, nbytes: int) -> None:
        """Copy from `start` in `source` to `offset` in `target`."""
        self._bind_buffer(COPY_READ_BUFFER, source)
        self._bind_buffer(COPY_WRITE_BUFFER, target)
        self._copy(COPY_READ_BUFFER, COPY_WRITE_BUFFER, start, offset, nbytes)

    def unbind_buffers(self, bindings: int) -> None:
        self.bind_buffers(SHADER_STORAGE_BUFFER, 0, bindings, None, None, None)
        self._bind_buffer(COPY_READ_BUFFER, 0)
        self._bind_buffer(COPY_WRITE_BUFFER, 0)

    def fence(self) -> int:
        """Mark the end of this context's work so far, for another context to wait for."""
        fence = self._fence(COMMANDS_COMPLETE, 0)
        self.flush()
        return fence or 0

    def wait_for(self, fence: int, *, on_host: bool) -> None:
        """Hold back this context's later work until the fence, and delete that."""
        (self._wait_on_host if on_host else self._wait_on_device)(fence, 0, TIMEOUT_IGNORED)
        self._delete_fence(fence)

    def inspect_texture(self, texture: int) -> tuple[int, ...]:
        """Return a texture's internal format, width and height."""
        values = {
            name: c_int() for name in (TEXTURE_INTERNAL_FORMAT, TEXTURE_WIDTH, TEXTURE_HEIGHT)
        }
        self._bind_texture(TEXTURE_2D, texture)
        for name, value in values.items():
            self._query_texture(TEXTURE_2D, 0, name, ctypes.byref(value))
        self._bind_texture(TEXTURE_2D, 0)
        return tuple(value.value for value in values.values())

    @contextmanager
    def one_texel(self, internal_format: int, format: int, type: int) -> Iterator[int]:
        """Lend a texture of one texel."""
        texture = c_uint()
        self._name_textures(1, ctypes.byref(texture))
        self._bind_texture(TEXTURE_2D, texture)
        self._reserve_image(TEXTURE_2D, 0, internal_format, 1, 1, 0, format, type, None)
        yield texture.value
        self._delete_textures(1, ctypes.byref(texture))

    def read_texture(self, texture: int, format: int, type: int, buffer: int) -> None:
        with self._texel_copy(texture, PIXEL_PACK_BUFFER, buffer):
            self._get_image(TEXTURE_2D, 0, format, type, None)

    def write_texture(
        self, texture: int, width: int, height: int, format: int, type: int, buffer: int
    ) -> None:
        with self._texel_copy(texture, PIXEL_UNPACK_BUFFER, buffer):
            self._set_image(TEXTURE_2D, 0, 0, 0, width, height, format, type, None)

    @contextmanager
    def _texel_copy(self, texture: int, target: int, buffer: int) -> Iterator[None]:
        self.barrier(PIXEL_BUFFER_BARRIER)
        self._bind_texture(TEXTURE_2D, texture)
        self._bind_buffer(target, buffer)
        yield
        self._bind_buffer(target, 0)
        self._bind_texture(TEXTURE_2D, 0)

    def read(self, buffer: int, offset: int, nbytes: int) -> bytearray | None:
        """Return part of a buffer, unless the driver cannot map it or has lost its contents."""
        self._bind_buffer(COPY_READ_BUFFER, buffer)
        if not (address := self._map(COPY_READ_BUFFER, offset, nbytes, MAP_READ)):
            return None
        try:
            content = copy_from(address, nbytes)
        finally:
            is_intact = self._unmap(COPY_READ_BUFFER)
        return content if is_intact else None

    def link(self, source: str) -> int:
        """Return a compute program, or raise `ValueError` with the driver's log."""
        shader, program = self._create_shader(COMPUTE_SHADER), self._create_program()
        self._set_source(shader, 1, ctypes.byref(ctypes.c_char_p(source.encode())), None)
        self._compile(shader)
        self._attach(program, shader)
        self._delete_shader(shader)  # takes effect when the program goes
        self._link(program)
        if self._property(program, LINK_STATUS):
            return int(program)
        log = _log(self._shader_log, shader) + _log(self._program_log, program)
        self.delete_program(program)
        raise ValueError(log)

    def dispatch_idle(self, program: int, parameter_bytes: int, bindings: int) -> None:
        """Run one workgroup with all parameters zero, which touches no other binding, and wait."""
        buffer = self.create_buffer(parameter_bytes, STATIC_COPY)
        zeros = ctypes.create_string_buffer(parameter_bytes)
        self.upload(buffer, 0, ctypes.addressof(zeros), parameter_bytes)
        names, spans = (c_uint * bindings)(*[buffer] * bindings), c_ssize_t * bindings
        sizes = spans(*[parameter_bytes] * bindings)
        self.use_program(program)
        self.bind_buffers(SHADER_STORAGE_BUFFER, 0, bindings, names, spans(), sizes)
        self.dispatch(1, 1, 1)
        self.finish()
        self.delete_buffer(buffer)

    def export(self, program: int) -> bytes | None:
        """The program's binary, after the number of its format."""
        if not (nbytes := self._property(program, PROGRAM_BINARY_LENGTH)):
            return None
        binary, kind = ctypes.create_string_buffer(nbytes), c_uint()
        self._get_binary(program, nbytes, None, ctypes.byref(kind), binary)
        return kind.value.to_bytes(_FORMAT_BYTES) + binary.raw

    def adopt(self, exported: bytes) -> int | None:
        """Return a program made from what `export` gave, unless the driver refuses it."""
        kind, binary = int.from_bytes(exported[:_FORMAT_BYTES]), exported[_FORMAT_BYTES:]
        program = self._create_program()
        self._set_binary(program, kind, binary, len(binary))
        if self._property(program, LINK_STATUS):
            return int(program)
        self.delete_program(program)
        return None

    def _property(self, program: int, name: int) -> int:
        value = c_int()
        self._query(program, name, ctypes.byref(value))
        return value.value


def _log(read: Callable[..., None], owner: int) -> str:
    text = ctypes.create_string_buffer(_LOG_BYTES)
    read(owner, _LOG_BYTES, None, text)
    return text.value.decode(errors="replace")
