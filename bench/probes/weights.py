"""Making a model's weights smaller with ONNX Runtime's tools, and weighing and timing the forms."""

import statistics
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

FLOAT32, FLOAT16, BYTES, NIBBLES = "float32", "float16", "8 bits", "4 bits"
DYNAMIC = "8 bits, with activations"
_TURNS = 9


def convert(source: str, form: str, target: str) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
    from onnxruntime.transformers.float16 import convert_float_to_float16

    if form == DYNAMIC:
        quantize_dynamic(source, target)
    elif form == FLOAT16:
        onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)
    else:
        bits = {BYTES: 8, NIBBLES: 4}[form]
        quantiser = MatMulNBitsQuantizer(source, bits=bits, block_size=32)
        quantiser.process()
        onnx.save(quantiser.model.model, target)


def weigh(backend: Any, file: str, cache_dir: str, files: list[str]) -> dict[str, float]:
    """Run on the inputs in one file, and save the outputs in the other. The cache starts empty."""
    import shadercache

    with shadercache.load(file, backend=backend, cache_dir=cache_dir) as model:
        profile, programs = model.profile(dict(np.load(files[0]))), len(model.programs)
    outputs: Any = profile.outputs
    np.savez(files[1], **outputs)
    cached = sum(x.stat().st_size for x in Path(cache_dir).rglob("*") if x.is_file())
    return {"programs": programs, "cache": cached, "device": profile.peak_bytes or 0}


def time_in_turns(backend: Any, files: list[str], inputs: Mapping[str, str]) -> dict[str, float]:
    """Return the second model's time over the first's. They take turns, so drift favours none."""
    import shadercache

    models = [shadercache.load(file, backend=backend) for file in files]

    def seconds(model: shadercache.Model, arrays: dict[str, Any]) -> float:
        started = time.perf_counter()
        model.run(arrays)
        return time.perf_counter() - started

    ratios = {}
    for name, file in inputs.items():
        arrays = dict(np.load(file))
        _, *turns = [[seconds(model, arrays) for model in models] for _ in range(1 + _TURNS)]
        ratios[name] = statistics.median(second / first for first, second in turns)
    return ratios
