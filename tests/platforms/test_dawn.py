"""Dawn is stricter than wgpu, above all about barriers that only some threads may reach."""

from typing import get_args

import pytest

from shadercache.device import Feature, KernelClass, Limits, Target
from shadercache.programs import catalogue

DIVERGENT_BARRIER = """
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) thread: u32) {
    if thread == 0u { workgroupBarrier(); }
}
"""


@pytest.mark.parametrize("kernel_class", get_args(KernelClass))
@pytest.mark.parametrize("features", [(), get_args(Feature)], ids=["core", "all features"])
def test_dawn_accepts_the_whole_catalogue(dawn, kernel_class, features):
    shaders = catalogue(Target(kernel_class, Limits(2**27, 65535), frozenset(features)))
    enabling = "".join(f"enable {feature};" for feature in features)  # wgpu does without
    errors = dawn([enabling + shader.wgsl for shader in shaders])
    assert errors
    assert {s.name: error for s, error in zip(shaders, errors, strict=True) if error} == {}


def test_dawn_rejects_a_barrier_that_one_thread_reaches(dawn):
    (error,) = dawn([DIVERGENT_BARRIER])
    assert "uniform control flow" in error
