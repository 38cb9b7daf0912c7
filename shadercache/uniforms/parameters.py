"""One declaration gives both a shader's parameter struct and the packer of its bytes."""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple


class FieldType(NamedTuple):
    wgsl: str
    code: str
    """The `struct` code of one component."""
    components: int = 1
    alignment: int = 4


I32 = FieldType("i32", "i")
U32 = FieldType("u32", "I")
F32 = FieldType("f32", "f")
IVEC4 = FieldType("vec4<i32>", "i", components=4, alignment=16)
VEC4 = FieldType("vec4<f32>", "f", components=4, alignment=16)


def array_of(element: FieldType, length: int) -> FieldType:
    """An array field. Its value is given flat, component after component."""
    return FieldType(
        f"array<{element.wgsl}, {length}>",
        element.code,
        element.components * length,
        element.alignment,
    )


class Parameters:
    """A struct that WGSL and GLSL's std430 lay out alike."""

    def __init__(self, fields: Mapping[str, FieldType]) -> None:
        # With the widest alignment first, no field needs padding before it.
        self._fields = dict(sorted(fields.items(), key=lambda item: -item[1].alignment))
        self._slots: dict[str, tuple[int, int]] = {}
        self._components = 0
        for name, field in self._fields.items():
            self._slots[name] = self._components, field.components
            self._components += field.components
        layout = "".join(f"{field.components}{field.code}" for field in self._fields.values())
        self._struct = struct.Struct(f"<{layout}{-self._components % 4 * 4}x")

    @property
    def nbytes(self) -> int:
        return self._struct.size

    def declaration(self, name: str) -> str:
        members = "".join(f"    {key}: {field.wgsl},\n" for key, field in self._fields.items())
        return f"struct {name} {{\n{members}}}"

    def pack(self, values: Mapping[str, Any]) -> bytes:
        """Fields that are left out, and the end of a sequence that is short, are zero."""
        flat, slots = [0] * self._components, self._slots
        for name, value in values.items():
            start, room = slots[name]
            if room == 1:
                flat[start] = value
            elif (length := len(value)) <= room:
                flat[start : start + length] = value
            else:
                raise ValueError(f"{len(value)} values do not fit {self._fields[name].wgsl}")
        try:
            return self._struct.pack(*flat)
        except struct.error as error:
            raise ValueError(
                f"a size or attribute does not fit a shader's word: {error}"
            ) from error
