"""Every kernel and its variants. This list is the catalogue: no model needs another program."""

from collections.abc import Mapping, Sequence

from shadercache.device import DeviceClass, Shader
from shadercache.programs.kernel import Kernel, shader_of
from shadercache.uniforms import F32, I32, IVEC4, U32, FieldType
from shadercache.uniforms.strides import WALK

_FLOATS = "vec4<f32>"
_WORDS = "vec4<u32>"
_ACTIVATION = {"activation": I32, "alpha": F32, "beta": F32}
_FAULTS = {"faults": "i32"}

# llvmpipe runs eight lanes at a time. What all lanes of a workgroup read from one address costs a
# scalar load, and anything else a gather, so these kernels give a workgroup one set of weights.
_ONE_VECTOR = 8

COPY = Kernel(
    "copy",
    body=["divide", "walk", "copy"],
    writes={"y": "u32"},
    reads={"x": "u32"},
    scalars=WALK,
)

GATHER = Kernel(
    "gather",
    body=["divide", "walk", "fault", "gather"],
    writes={"y": "u32", **_FAULTS},
    reads={"x": "u32", "indices": "i32"},
    scalars={**WALK, "fault": I32, "extent": I32, "stride": I32},
)


def _elementwise(
    table: str,
    calls: Sequence[str],
    element: str,
    scalars: Mapping[str, FieldType],
    types: Sequence[str] = (),
) -> Kernel:
    can_fault = "fault" in calls
    return Kernel(
        table,
        body=["divide", "walk", *calls, table, "elementwise"],
        writes={"y": element, **(_FAULTS if can_fault else {})},
        reads={"a": element, "b": element, "c": element},
        scalars={**WALK, "opcode": I32, "splat": IVEC4, "width": I32, **scalars},
        varies={"T": types} if types else {},
    )


ARITHMETIC = _elementwise("arithmetic", ["floats", "activation"], _FLOATS, _ACTIVATION)
FUNCTION = _elementwise("function", ["floats"], _FLOATS, {"alpha": F32, "beta": F32})
INTEGER = _elementwise(
    "integer", ["fault"], "vec4<T>", {"fault": I32, "spare_bits": U32, "wide": I32}, ["i32", "u32"]
)
CAST = _elementwise(
    "cast", ["floats", "fault"], _WORDS, {"fault": I32, "source": I32, "spare_bits": U32}
)

# Spatial vectors are (width, height, depth, image).
_WINDOW = {
    "output_size": IVEC4,
    "input_size": IVEC4,
    "first_tap": IVEC4,
    "stride": IVEC4,
    "dilation": IVEC4,
    "taps": IVEC4,
    "y_strides": IVEC4,
    "x_strides": IVEC4,
    "weight_strides": IVEC4,
    "has_bias": I32,
    "has_residual": I32,
}
_WINDOW_READS = {"x": _FLOATS, "weights": _FLOATS, "bias": _FLOATS, "residual": _FLOATS}

MATRIX = Kernel(
    "matrix",
    body=["divide", "walk", "floats", "activation", "taps", "epilogue", "matrix"],
    writes={"y": _FLOATS},
    reads=_WINDOW_READS | {"weights": "mat4x4<f32>"},
    scalars={
        **WALK,
        **_WINDOW,
        **_ACTIVATION,
        **dict.fromkeys(("rows", "row_blocks", "depth", "columns", "panels", "panel_stride"), I32),
    },
    varies={"ROWS": [1, 4]},
    software_lanes=_ONE_VECTOR,
)

_SLIDING = {**_WINDOW, "origin": IVEC4, "channels": I32, "phases": I32}

DEPTHWISE = Kernel(
    "depthwise",
    body=["divide", "floats", "activation", "taps", "epilogue", "depthwise", "sliding"],
    writes={"y": _FLOATS},
    reads=_WINDOW_READS,
    scalars={**_SLIDING, **_ACTIVATION},
    software_lanes=_ONE_VECTOR,
)

POOL = Kernel(
    "pool",
    body=["divide", "floats", "taps", "pool", "sliding"],
    writes={"y": _FLOATS},
    reads=_WINDOW_READS | {"weights": "f32"},
    scalars={**_SLIDING, "padding": F32, "average": I32},
    software_lanes=_ONE_VECTOR,
)

POOL_INDICES = Kernel(
    "pool_indices",
    body=["divide", "floats", "taps", "pool_indices"],
    writes={"y": "i32"},
    reads={"x": "f32", "maxima": "f32"},
    scalars={**_WINDOW, "index_strides": IVEC4},
)

REDUCE = Kernel(
    "reduce",
    body=["divide", "walk", "floats", "reduce"],
    writes={"y": _FLOATS},
    reads={"x": _FLOATS},
    scalars={
        **WALK,
        **dict.fromkeys(("opcode", "extent", "chunk", "stride", "across_lanes"), I32),
        "identity": F32,
        "scale": F32,
    },
    software_lanes=_ONE_VECTOR,
)

_ROWS = {**WALK, **dict.fromkeys(("width", "chunk", "chunks", "only_summarise"), I32)}

SOFTMAX = Kernel(
    "softmax",
    body=["divide", "walk", "floats", "softmax", "rows"],
    writes={"y": _FLOATS},
    reads={"x": _FLOATS, "summaries": _FLOATS},
    scalars={**_ROWS, "logarithm": I32},
    software_lanes=_ONE_VECTOR,
)

LAYER_NORM = Kernel(
    "layer_norm",
    body=["divide", "walk", "floats", "layer_norm", "rows"],
    writes={"y": _FLOATS},
    reads={"x": _FLOATS, "summaries": _FLOATS, "scale": _FLOATS, "bias": _FLOATS},
    scalars={**_ROWS, "epsilon": F32, "has_scale": I32, "has_bias": I32},
    software_lanes=_ONE_VECTOR,
)

RESAMPLE = Kernel(
    "resample",
    body=["divide", "walk", "resample"],
    writes={"y": _FLOATS},
    reads={"x": _FLOATS, "sources": "i32", "weights": "f32"},
    scalars={**WALK, "taps": I32, "stride": I32},
)

KERNELS = tuple(value for value in globals().values() if isinstance(value, Kernel))


def catalogue(device_class: DeviceClass) -> tuple[Shader, ...]:
    return tuple(shader_of(program, device_class) for kernel in KERNELS for program in kernel)
