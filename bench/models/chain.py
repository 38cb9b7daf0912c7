"""A network of any number of small nodes, to show the cost of a graph's size alone."""

from functools import cache
from pathlib import Path

import numpy as np
from onnx import TensorProto

from bench.models.building import GraphBuilder
from bench.models.downloads import from_graph
from bench.models.named import RealModel

_SHAPE = (1, 8, 8, 8)
_NODES_IN_BLOCK = 3


def chain(nodes: int) -> RealModel:
    """Residual blocks, each a convolution with weights of its own, a `Relu` and an `Add`."""
    name = f"chain-{nodes}"
    x = np.random.default_rng(0).standard_normal(_SHAPE, np.float32)
    fetch = cache(lambda: _build(name, nodes // _NODES_IN_BLOCK))
    return RealModel(name, fetch, lambda _: {"x": x}, timed=((_SHAPE,),), shapes=(_SHAPE,))


def _build(name: str, blocks: int) -> Path:
    channels = _SHAPE[1]
    # With larger weights, the values of a long chain would grow without bound.
    kernels = np.random.default_rng(1).normal(0, 0.001, (blocks, channels, channels, 3, 3))
    net = GraphBuilder({f"kernel_{i}": each for i, each in enumerate(kernels.astype(np.float32))})
    x = "x"
    for kernel in net.weights:
        x = net.add("Add", x, net.add("Relu", net.add("Conv", x, kernel, pads=[1] * 4)))
    kind = (TensorProto.FLOAT, _SHAPE)
    return from_graph(name, net.model(name, {"x": kind}, {x: kind}))
