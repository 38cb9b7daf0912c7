"""What several families of kernels declare alike."""

from typing import Any

from shadercache.programs.kernel import Tuning
from shadercache.uniforms import F32, I32, U32

FLOATS = "vec4<f32>"
WORDS = "vec4<u32>"
ACTIVATION = {"activation": I32, "alpha": F32, "beta": F32}
ELEMENT_TYPE = {"kind": I32, "spare_bits": U32, "wide": I32}
FAULTS = {"faults": "i32"}

# llvmpipe runs eight lanes at a time. What all lanes of a workgroup read from one address costs a
# scalar load, and anything else a gather, so these kernels give a workgroup one set of weights.
ONE_VECTOR = 8


def in_thread_groups(*core: str, **constants: int) -> dict[str, Any]:
    """The hardware tunings of a `core` that calls `merge_thread_group`, as a kernel's arguments."""
    return {
        "hardware": Tuning(256, ["thread_group", "merge_by_barriers", *core], constants),
        "preferred": Tuning(
            256,
            ["thread_group", "merge_by_subgroups", *core],
            constants,
            requires=frozenset(["subgroups"]),
            entry="subgroup_entry",
        ),
    }
