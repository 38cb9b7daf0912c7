"""Turns a bank of long filters on one channel, as in a spectrogram, into a product of frames.

A convolution reads channels in fours, so it would do four times the work, one tap at a time.
"""

from dataclasses import replace

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.folding import drop_unused
from shadercache.graph.model import Graph, Node
from shadercache.graph.origins import origins_of

_FEWEST_TAPS = 16
_MOST_OVERLAP = 8
"""The frames may have to be copied, which takes so many times the signal's memory."""


def frame_filter_banks(graph: Graph) -> Graph:
    hops = [_hop(node, graph) for node in graph.nodes]
    if not any(hops):
        return graph
    g = Builder.rewriting(graph)
    matrices: dict[str, str] = {}
    for node, hop in zip(graph.nodes, hops, strict=True):
        if not hop:
            g.nodes.append(node)
            continue
        first, (x, name, *bias) = len(g.nodes), node.inputs
        filters = graph.constants[name][:, 0]
        matrix = matrices[name] = matrices.get(name) or g.constant(filters.T, name)
        y = g("MatMul", g("Frames", x, size=filters.shape[1], hop=hop), matrix, *bias)
        g.nodes.append(Node("Transpose", (y,), node.outputs, {"perm": (0, 2, 1)}))
        origins = origins_of(node)
        g.nodes[first:] = [replace(x, name=node.name, origins=origins) for x in g.nodes[first:]]
    return drop_unused(g.rewritten(graph))


def _hop(node: Node, graph: Graph) -> int:
    """Return the stride of a convolution that is such a bank, and 0 for any other node."""
    filters, attributes = graph.constants.get(node.input(1)), dict(node.attributes)
    if node.op != "Conv" or filters is None or filters.shape[1:-1] != (1,) or not filters.size:
        return 0
    taps, (hop, *others) = filters.shape[2], attributes.pop("strides", None) or (1,)
    plain = {"group": 1, "dilations": (1,), "pads": (0, 0), "kernel_shape": (taps,)}
    plain_too = {"auto_pad": "NOTSET"}, {"auto_pad": "VALID"}
    is_plain = any(attributes.items() <= (plain | each).items() for each in plain_too)
    suits = filters.dtype == np.float32 and _FEWEST_TAPS <= taps <= _MOST_OVERLAP * hop
    return int(hop) if is_plain and suits and not others else 0
