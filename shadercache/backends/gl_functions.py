"""OpenGL calls made through ctypes, because moderngl holds the GIL while the driver works."""

import ctypes
from collections.abc import Callable
from ctypes import c_int, c_uint, c_void_p
from typing import Any

from shadercache.errors import DeviceError

COMPUTE_SHADER = 0x91B9
LINK_STATUS = 0x8B82
SHADER_STORAGE_BUFFER = 0x90D2
SHADER_STORAGE_BARRIER = 0x2000
BUFFER_UPDATE_BARRIER = 0x200

_LOG_BYTES = 16384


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
        self.use_program = load("glUseProgram", None, c_uint)
        self.bind_buffers = load("glBindBuffersRange", None, c_uint, c_uint, c_int, *[pointer] * 3)
        self.barrier = load("glMemoryBarrier", None, c_uint)
        self.dispatch = load("glDispatchCompute", None, c_uint, c_uint, c_uint, slow=True)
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
        self._delete_program = load("glDeleteProgram", None, c_uint)

    def link(self, source: str) -> int:
        """Return a compute program, or raise `ValueError` with the driver's log."""
        shader, program = self._create_shader(COMPUTE_SHADER), self._create_program()
        self._set_source(shader, 1, ctypes.byref(ctypes.c_char_p(source.encode())), None)
        self._compile(shader)
        self._attach(program, shader)
        self._delete_shader(shader)  # takes effect when the program goes
        self._link(program)
        linked = c_int()
        self._query(program, LINK_STATUS, ctypes.byref(linked))
        if linked.value:
            return int(program)
        log = _log(self._shader_log, shader) + _log(self._program_log, program)
        self._delete_program(program)
        raise ValueError(log)


def _log(read: Callable[..., None], owner: int) -> str:
    text = ctypes.create_string_buffer(_LOG_BYTES)
    read(owner, _LOG_BYTES, None, text)
    return text.value.decode(errors="replace")
