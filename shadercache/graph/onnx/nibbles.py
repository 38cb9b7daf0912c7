"""Tensors of int4 and uint4, which are read as bytes and so may only be dequantised."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from shadercache.errors import UnsupportedModelError
from shadercache.graph.model import REFUSAL, Array, Node, TensorInfo
from shadercache.graph.origins import origins_of

_DEQUANTISING = ("DequantizeLinear", "com.microsoft.DequantizeLinear")
_MOVING = ("Identity", "Reshape", "Switch", "Transpose", "Gather")


def guard_nibbles(
    nodes: Sequence[Node],
    constants: Mapping[str, Array],
    nibbles: Mapping[int, str],
    outputs: Sequence[TensorInfo],
) -> tuple[Node, ...]:
    """Refuse each node whose result depends on the true type, which `nibbles` has by `id`."""
    types = {name: nibbles[id(x)] for name, x in constants.items() if id(x) in nibbles}
    guarded = []
    for node in nodes:
        kinds = [types[name] for name in node.inputs if name in types]
        kinds += [nibbles[id(x)] for x in node.attributes.values() if id(x) in nibbles]
        if node.op in _MOVING and node.input(0) in types:
            types[node.outputs[0]] = kinds[0]
        elif node.op == "com.microsoft.GatherBlockQuantized" and node.input(0) in types:
            node = replace(node, attributes={**node.attributes, "unpacked": 1})
        elif kinds and node.op not in _DEQUANTISING:
            refusal = f"{REFUSAL}{kinds[0]} data"
            node = Node(refusal, node.inputs, node.outputs, origins=origins_of(node))
        guarded.append(node)
    for output in outputs:
        if kind := types.get(output.name):
            raise UnsupportedModelError(
                f"{output.name!r} has the element type {kind}, which is not supported"
            )
    return tuple(guarded)
