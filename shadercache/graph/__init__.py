"""The model as plain data: reading it from a file, and the passes that simplify it."""

from shadercache.graph.model import Array, Graph, Node, TensorInfo
from shadercache.graph.reading import ModelSource, read_model

__all__ = ["Array", "Graph", "ModelSource", "Node", "TensorInfo", "read_model"]
