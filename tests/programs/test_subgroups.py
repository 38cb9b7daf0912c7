"""Merging by subgroups is right wherever a driver puts a workgroup's lanes."""

from itertools import product

import numpy as np
import pytest

import shadercache as sc
from shadercache.backends import open_backend
from shadercache.device import Limits, Target
from shadercache.programs import catalogue
from shadercache.programs.kernel import shader_text
from tests.operators.building import Input, op, typed_model
from tests.programs.dispatching import dispatch

LANES = 256
POWERS = [2**n for n in range(9)]
GROUPS = [(size, spacing) for size, spacing in product(POWERS, POWERS) if size * spacing <= LANES]

SUMS = """
const LANES: i32 = 256;
struct Params { workgroups: i32, count: i32, groups: array<vec2<i32>> }
@group(0) @binding(0) var<storage, read> params: Params;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
alias Partial = u32;

fn merge(a: Partial, b: Partial) -> Partial {
    return a + b;
}

fn run(group: i32, lane: i32) {
    for (var each: i32 = 0; each < params.count; each++) {
        let shape: vec2<i32> = params.groups[each];
        sums[each * LANES + lane] = merge_thread_group(u32(lane * lane), lane, shape.x, shape.y);
    }
}
"""
LAYOUTS = {
    "in order": "given",
    "reversed": "255u - given",
    "shifted": "(given + 3u) & 255u",
    "in columns": "(given & 15u) * 16u + (given >> 4u)",
    "partly in order": "select(given, given ^ 1u, (given & 64u) != 0u)",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_thread_group_gets_its_own_sum(layout):
    entry = shader_text("subgroup_entry").replace("index) lane", "index) given")
    entry = entry.replace("    reach =", f"    let lane: u32 = {LAYOUTS[layout]};\n    reach =")
    parts = map(shader_text, ["divide", "thread_group", "merge_by_subgroups"])
    parameters = np.int32([(1, len(GROUPS)), *GROUPS]).tobytes()

    sums = dispatch("wgpu", "\n".join([SUMS, *parts, entry]), parameters, LANES * len(GROUPS))

    for (size, spacing), actual in zip(GROUPS, sums.reshape(-1, LANES), strict=True):
        squares = np.arange(LANES).reshape(-1, size, spacing) ** 2
        expected = np.broadcast_to(squares.sum(axis=1, keepdims=True), squares.shape)
        np.testing.assert_array_equal(actual, expected.ravel(), err_msg=f"{size=}, {spacing=}")


def users_of_subgroups(target):
    return {shader.name for shader in catalogue(target) if "subgroupShuffle" in shader.wgsl}


def test_only_wgpu_s_hardware_class_uses_subgroups(backend, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_KERNELS", "hardware")
    target = open_backend(backend).target
    if backend == "wgpu":
        assert users_of_subgroups(target) >= {"reduce", "softmax", "layer_norm", "matrix_few_rows"}
    else:
        assert not users_of_subgroups(target)
    assert not users_of_subgroups(Target("software", Limits(2**27, 65535), target.features))


def test_a_worker_compiles_the_variants_that_a_load_then_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("SHADERCACHE_KERNELS", "hardware")
    x = Input(np.zeros((3, 100), np.float32), "x")
    model, options = typed_model(op.Softmax(x)), {"backend": "wgpu", "cache_dir": tmp_path}
    precompiled = sc.precompile(model, workers=1, **options)
    with sc.load(model, **options) as loaded:
        assert {each.key for each in loaded.programs} == {each.key for each in precompiled.programs}
        assert any("subgroupShuffle" in each.source for each in loaded.programs)
        np.testing.assert_allclose(loaded.run({"x": x.array})["y0"], 0.01, rtol=1e-6)
