"""The packer and the struct come from one declaration, and each driver finds that they agree."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shadercache.uniforms import F32, I32, IVEC4, U32, Parameters, array_of
from tests.programs.dispatching import dispatch

# A field's type, the values to fill it with, and how a shader names each component.
KINDS = [
    (I32, np.int32, [""]),
    (U32, np.uint32, [""]),
    (F32, np.float32, [""]),
    (IVEC4, np.int32, [".x", ".y", ".z", ".w"]),
    (array_of(I32, 3), np.int32, ["[0]", "[1]", "[2]"]),
    (array_of(IVEC4, 2), np.int32, [f"[{row}].{lane}" for row in (0, 1) for lane in "xyzw"]),
]
SHADER = """
@group(0) @binding(0) var<storage, read> params: Params;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(1)
fn main() { if params.wanted != 0 { COPIES } }
"""


@settings(max_examples=8)
@given(st.lists(st.sampled_from(KINDS), min_size=3, max_size=9))
def test_a_shader_reads_back_what_was_packed(backend, kinds):
    random = np.random.default_rng(0)
    fields, values, places, expected = {"wanted": I32}, {"wanted": 1}, [], b""
    for number, (field, dtype, components) in enumerate(kinds):
        name, value = f"field{number}", random.integers(-(2**31), 2**31, len(components))
        value = value.astype(dtype)
        fields[name], values[name] = field, value.tolist() if value.size > 1 else value.item()
        places += [f"params.{name}{component}" for component in components]
        expected += value.tobytes()
    parameters = Parameters(fields)
    copies = "".join(f"y[{at}] = bitcast<u32>({place});" for at, place in enumerate(places))
    wgsl = parameters.declaration("Params") + SHADER.replace("COPIES", copies)
    assert dispatch(backend, wgsl, parameters.pack(values), len(places)).tobytes() == expected


def test_what_is_left_out_is_zero():
    parameters = Parameters({"sizes": IVEC4, "count": I32, "scale": F32})
    packed = parameters.pack({"sizes": (5, 6), "count": -7})
    assert len(packed) == parameters.nbytes
    assert np.frombuffer(packed, np.int32).tolist() == [5, 6, 0, 0, -7, 0, 0, 0]


def test_a_long_sequence_does_not_spill_into_the_next_field():
    with pytest.raises(ValueError, match="5 values do not fit vec4<i32>"):
        Parameters({"sizes": IVEC4, "count": I32}).pack({"sizes": range(5)})
