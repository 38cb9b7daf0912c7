"""The values that change between launches of one program: parameters, shapes and strides."""

from shadercache.uniforms.parameters import (
    F32,
    I32,
    IVEC4,
    U32,
    VEC4,
    FieldType,
    Parameters,
    array_of,
)

__all__ = ["F32", "I32", "IVEC4", "U32", "VEC4", "FieldType", "Parameters", "array_of"]
