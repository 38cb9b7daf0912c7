"""Attention that never stores its scores, and the key-value cache that it reads."""

from shadercache.programs.kernel import Kernel, Tuning
from shadercache.programs.kernels.parts import FAULTS, FLOATS, ONE_VECTOR
from shadercache.uniforms import F32, I32, IVEC4, U32
from shadercache.uniforms.parameters import array_of

MOST_AXES = 10


def _tuning(lanes: int, core: str, rows: int, keys: int, columns: int) -> Tuning:
    tile = {"TILE_ROWS": rows, "TILE_KEYS": keys, "TILE_COLUMNS": columns}
    return Tuning(lanes, [core, "attention_parts"], tile)


ATTENTION = Kernel(
    "attention",
    body=["divide", "floats", "elementary", "attention", "attention_masks"],
    writes={"y": FLOATS},
    reads=dict.fromkeys(("queries", "keys", "values"), FLOATS)
    | {"bias": "f32", "condition": "u32", "lengths": "i32"},
    scalars={
        "axes": I32,
        "extents": array_of(I32, MOST_AXES),
        "strides": array_of(IVEC4, 3 * MOST_AXES),
        **dict.fromkeys(("origin", "mask_origin"), IVEC4),
        **dict.fromkeys(("query_strides", "head_strides", "key_strides"), IVEC4),
        **dict.fromkeys(("rows", "heads", "depth_quads", "quads", "key_count"), I32),
        **dict.fromkeys(("parts", "part_keys", "part_stride", "merges"), I32),
        **dict.fromkeys(("scale", "soft_cap", "fill"), F32),
        **dict.fromkeys(("has_bias", "filling", "zeroed_rows"), I32),
        "fill_where": U32,
        **dict.fromkeys(("keys_before", "keys_after", "visited_before", "visited_after"), I32),
        **dict.fromkeys(("skips", "first_position", "ends_at_length"), I32),
        **dict.fromkeys(("has_lengths", "length_addend"), I32),
        "key_work": F32,  # A workgroup's arithmetic for each key. Only the planner reads it.
    },
    software=_tuning(ONE_VECTOR, "attention_in_rows", rows=ONE_VECTOR, keys=16, columns=512),
    hardware=_tuning(256, "attention_in_tiles", rows=64, keys=64, columns=64),
)

ATTENTION_CACHE = Kernel(
    "attention_cache",
    body=["divide", "fault", "attention_cache"],
    writes={"y": "f32", **FAULTS},
    reads=dict.fromkeys(("x", "past", "cosines", "sines"), "f32") | {"lengths": "i32"},
    scalars=dict.fromkeys(("extents", "origins", "y_strides", "x_strides", "past_strides"), IVEC4)
    | dict.fromkeys(("run", "width", "tokens", "has_past", "pairs", "interleaved"), I32)
    | dict.fromkeys(("length_stride", "least_last", "most_last", "starts_empty", "fault"), I32),
)
