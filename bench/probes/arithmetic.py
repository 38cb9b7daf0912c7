"""The best rate that a shader which does nothing but multiply and add reaches on a device."""

import struct
import time
from itertools import product
from pathlib import Path

import numpy as np

from shadercache.backends import Backend, open_backend
from shadercache.device import Launch, Shader

_LANES, _ROUNDS, _UNROLLED = 64, 256, 16
_FACTOR, _ADDEND = 1 - 2**-12, 2**-4
_FORMS = ("{0} = {0} * factor + addend;", "{0} = fma({0}, factor, addend);")
# Too few chains wait on each other's results, and too many spill from the registers.
_VECTORS = (3, 4, 6)
_TRIES = 3


def peak_gflops(backend: str) -> float:
    gpu = open_backend(backend)
    return max(_rate(gpu, vectors, form) for vectors, form in product(_VECTORS, _FORMS))


def _shader(vectors: int, form: str) -> Shader:
    names = [f"chain_{i}" for i in range(vectors)]
    chains = [f"var {name}: vec4<f32> = start + {4 * i}.0;" for i, name in enumerate(names)]
    wgsl = (
        Path(__file__)
        .with_name("multiply_add.wgsl")
        .read_text()
        .replace("CHAINS", "\n".join(chains))
        .replace("STEPS", "\n".join([form.format(name) for name in names] * _UNROLLED))
        .replace("TOTAL", " + ".join(names))
    )
    return Shader("multiply_add", wgsl, parameter_bytes=16, writable=(True,))


def _rate(gpu: Backend, vectors: int, form: str) -> float:
    shader = _shader(vectors, form)
    gpu.build(shader)

    workgroups = 512 if gpu.device.software else 32_768
    y = gpu.allocate(4 * _LANES * workgroups)
    parameters = struct.pack("iff", _ROUNDS, _FACTOR, _ADDEND)
    recording = gpu.record([Launch(shader, (y,), parameters, workgroups)])
    seconds = []
    for _ in range(_TRIES):
        started = time.perf_counter()
        (content,) = gpu.run(recording, [], [(y, y.nbytes)])
        seconds.append(time.perf_counter() - started)

    totals = np.frombuffer(content, np.float32).reshape(workgroups, _LANES)
    if not np.allclose(totals, _expected_totals(4 * vectors), rtol=1e-3):
        raise ArithmeticError("the multiply-add shader's result is wrong, so its time is void")
    return 2 * totals.size * 4 * vectors * _ROUNDS * _UNROLLED / min(seconds) / 1e9


def _expected_totals(chains: int) -> np.ndarray:
    """Each step takes a chain the same share of the way to the recurrence's fixed point."""
    starts, fixed_point = np.arange(_LANES)[:, None] + np.arange(chains), _ADDEND / (1 - _FACTOR)
    return (fixed_point + (starts - fixed_point) * _FACTOR ** (_ROUNDS * _UNROLLED)).sum(axis=1)
