"""TFLite's operators, each in terms of ONNX's. Importing a module here registers its own."""

from shadercache.graph.tflite.builtins import (  # noqa: F401
    elementwise,
    images,
    indexing,
    layers,
    recurrent,
    reductions,
    shapes,
)
from shadercache.graph.tflite.builtins.registry import BUILTINS, CUSTOM, Builtin, Unsupported

__all__ = ["BUILTINS", "CUSTOM", "Builtin", "Unsupported"]
