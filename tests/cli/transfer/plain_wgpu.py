"""Fills a buffer from a compute shader and prints it. It knows nothing of shadercache."""

import sys

from wgpu.utils.compute import compute_with_buffers

for first in sys.argv[1:]:
    shader = f"""
    @group(0) @binding(0) var<storage, read_write> numbers: array<i32>;

    @compute @workgroup_size(1)
    fn main(@builtin(global_invocation_id) at: vec3u) {{
        numbers[at.x] = select(4, {first}, at.x == 0);
    }}
    """
    print(*compute_with_buffers({}, {0: (3, "i")}, shader, n=3)[0].tolist())
