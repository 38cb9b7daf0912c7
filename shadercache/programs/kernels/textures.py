"""Kernels that convert between arrays and a texture's texels, which the API copies to a buffer."""

from shadercache.programs.kernel import Kernel
from shadercache.uniforms import I32, IVEC4, VEC4, array_of

BLACK, OPAQUE = -1, -2
"""What `order` has for a texture's channel that the array lacks."""

# Sizes and strides are (column, row, channel), and strides count components.
_LAYOUTS = {
    **dict.fromkeys(("texture_size", "texture_strides", "array_size", "array_strides"), IVEC4),
    "component_bytes": I32,
}

FROM_TEXELS = Kernel(
    "from_texels",
    body=["divide", "from_texels"],
    writes={"y": "f32"},
    reads={"x": "u32"},
    scalars=_LAYOUTS
    | dict.fromkeys(("mean", "scale"), VEC4)
    | dict.fromkeys(("texel_words", "last_word", "is_bgr"), I32),
)

TO_TEXELS = Kernel(
    "to_texels",
    body=["divide", "to_texels"],
    writes={"y": "u32"},
    reads={"x": "u32"},
    scalars={**_LAYOUTS, "order": array_of(I32, 4)},
    constants={"BLACK": BLACK, "OPAQUE": OPAQUE},
)
