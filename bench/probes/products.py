"""Timing one matrix product by the device's timer, with the planner's tiling or a forced one."""

from contextlib import nullcontext
from typing import Any

import numpy as np

import shadercache
from bench.models import mismatches
from bench.models.building import RandomNetwork, floats
from shadercache.planner.launches.tiling import forced_tiling

_TRIES = 5


def time_product(backend: Any, shape: list[int], tilings: dict[str, Any]) -> dict[str, float]:
    """Return each tiling's least microseconds. It is a tile and parts, or None for the planner."""
    (rows, depth, columns), net = shape, RandomNetwork()
    weights = net.weight(depth, columns)
    net.add("MatMul", "x", weights, output="y")
    graph = net.model("product", {"x": floats(rows, depth)}, {"y": floats(rows, columns)})
    x = np.random.default_rng(1).standard_normal((rows, depth), np.float32)
    expected, figures = {"y": x @ net.weights[weights]}, {}
    for name, tiling in tilings.items():
        forcing = forced_tiling(*tiling) if tiling else nullcontext()
        with forcing, shadercache.load(graph, backend=backend) as model:
            profiles = [model.profile({"x": x}) for _ in range(_TRIES)]
        if faults := mismatches(profiles[-1].outputs, expected):
            raise ArithmeticError(f"with the tiling {name!r}, {faults[0]}")
        figures[name] = 1000 * min(profile.kernel_ms for profile in profiles)
    return figures | {"device timer": all(profile.clock == "device" for profile in profiles)}
