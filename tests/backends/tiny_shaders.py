"""Shaders small enough to compile in a moment."""

import struct
from dataclasses import replace

from shadercache.device import Launch, Shader

_TEMPLATE = """
struct Params {
    count: i32,
    addend: f32,
}
@group(0) @binding(0) var<storage, read> params: Params;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<storage, read> a: array<f32>;
@group(0) @binding(3) var<storage, read> b: array<f32>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(num_workgroups) grid: vec3<u32>) {
    let i: i32 = i32(id.y * grid.x + id.x);
    if i < params.count {
        y[i] = EXPRESSION;
    }
}
"""


def shader(name, expression):
    return Shader(name, _TEMPLATE.replace("EXPRESSION", expression), 8, (True, False, False))


def scaling(factor):
    return shader(f"scale_{factor}", f"a[i] * {factor}.5")


ADD = shader("add", "a[i] + b[i] + params.addend")
# It adds up `a[i]`, `addend` times.
SLOW = replace(
    ADD,
    name="slow",
    wgsl=_TEMPLATE.replace(
        "y[i] = EXPRESSION;",
        "var s: f32 = 0.0; for (var k: f32 = 0.0; k < params.addend; k += 1.0) { s += a[i]; } "
        "y[i] = s;",
    ),
)
BROKEN = shader("broken", "cross(vec2(a[i]), vec2(b[i])).x")


def add(y, a, b, count, addend=0.0):
    return Launch(ADD, (y, a, b), struct.pack("if", count, addend), workgroups=count)
