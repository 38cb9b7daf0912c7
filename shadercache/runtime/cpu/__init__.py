"""Opens a model on the CPU, through ONNX Runtime or LiteRT. This happens only when asked for."""

import time
from pathlib import Path

from shadercache.errors import ModelError, UnsupportedModelError
from shadercache.graph import ModelSource, read_model
from shadercache.graph.reading import is_tflite, locate
from shadercache.runtime.engine import Engine


def open_cpu(model: ModelSource) -> Engine:
    started = time.perf_counter()
    engine = _open(model)
    engine.load_marks = [("start", started), ("runtime and model", time.perf_counter())]
    return engine


def _open(model: ModelSource) -> Engine:
    source, name = locate(model)
    # `profile` and `explain` read the file again, perhaps from another folder.
    source = source.absolute() if isinstance(source, Path) else source
    try:
        if is_tflite(source):
            return _open_tflite(source, name)
        from shadercache.runtime.cpu.onnx import OnnxRuntimeEngine

        return OnnxRuntimeEngine(source, name)
    except ModelError as refusal:
        # Our own reader says better what is wrong with a file, if anything is.
        read_model(model)
        raise UnsupportedModelError(str(refusal)) from refusal


def _open_tflite(source: Path | bytes, name: str) -> Engine:
    from shadercache.graph.tflite.metadata import read_metadata
    from shadercache.runtime.cpu.tflite import LiteRtEngine

    engine = LiteRtEngine(source, name)
    engine.metadata = read_metadata(source.read_bytes() if isinstance(source, Path) else source)
    return engine
