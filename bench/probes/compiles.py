"""Counting compiles by the files that the driver writes, whatever shadercache itself reports."""

from typing import Any
from unittest.mock import patch

import numpy as np

import shadercache
from bench.probes.driver_files import DriverFileCounter
from shadercache.backends import Backend, open_backend
from shadercache.backends.driver_cache.mesa import wait_for_writes
from shadercache.device import Shader

_CONTROL = """
struct Params {
    count: i32,
}
@group(0) @binding(0) var<storage, read> params: Params;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3<u32>) {
    if i32(id.x) < params.count {
        y[id.x] = 0.5;
    }
}
"""


def watch(model_file: str, backend: Any, cache_dir: str, files: list[str]) -> dict[str, int]:
    counter = DriverFileCounter()

    def written() -> int:
        wait_for_writes()
        return counter.count()

    # A model with fixed shapes records its launches in `load`.
    with patch.object(Backend, "record", autospec=True, side_effect=Backend.record) as record:
        # With no workers, whatever the cache lacks is compiled where the counter can see it.
        model = shadercache.load(model_file, backend=backend, cache_dir=cache_dir, workers=0)
        loaded = written()
        for file in files:
            model.run(dict(np.load(file)))
    ran = written()
    open_backend(backend).build(Shader("control", _CONTROL, 4, (True,)))
    launches = [launch for call in record.call_args_list for launch in call.args[1]]
    return {
        "during_load": loaded,
        "during_runs": ran - loaded,
        "control": written() - ran,
        "shapes": len(files),
        "programs": len(model.programs),
        "pairs": len({(launch.shader.name, launch.parameters) for launch in launches}),
    }
