"""Operators that are written out as other operators. Importing a module registers it.

What they expand to is folded, fused and packed like the rest of the graph.
"""

from shadercache.graph.definitions import (  # noqa: F401
    block_quantised,
    detection,
    general,
    gguf,
    ort_attention,
    ort_fused,
    ort_hybrid,
    ort_quantised,
    quantised,
    random,
    unique,
)
from shadercache.graph.definitions.registry import DEFINITIONS, Value

__all__ = ["DEFINITIONS", "Value"]
