"""Rewrites a node from before opset 7 as that opset has it.

ONNX's own converter is not used: it broadcasts along the wrong axis, and lacks some operators.
Any old attribute that is not named here stays, and is refused like any other that is unknown.
"""

from dataclasses import replace

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.model import Node

FIRST_MODERN = 7

_WITHOUT_EFFECT = ("consumed_inputs", "output_sequence")
_TYPE_CODES = {
    "FLOAT": 1,
    "UINT8": 2,
    "INT8": 3,
    "UINT16": 4,
    "INT16": 5,
    "INT32": 6,
    "INT64": 7,
    "BOOL": 9,
    "FLOAT16": 10,
    "DOUBLE": 11,
    "UINT32": 12,
    "UINT64": 13,
}


def upgrade(g: Builder, node: Node) -> Node:
    """Return the node that does the same, after adding to `g` any that it needs."""
    inputs, opset = list(node.inputs), node.opset
    attributes = {k: x for k, x in node.attributes.items() if k not in _WITHOUT_EFFECT}
    if attributes.get("is_test"):
        del attributes["is_test"]
    if "broadcast" in attributes and len(inputs) > 1:
        axis = attributes.pop("axis", None)
        if attributes.pop("broadcast") and isinstance(axis, int):
            inputs[1] = _aligned(g, inputs[1], inputs[0], axis)
    match node.op, attributes:
        case "PRelu", _ if len(inputs) == 2:  # A list of slopes has one for each channel.
            inputs[1] = _aligned(g, inputs[1], inputs[0], 1)
        case "Reshape", {"shape": tuple()} if opset < 5:
            inputs.append(g.constant(np.array(attributes.pop("shape"), np.int64)))
        case "Tile", _ if opset < 6 and len(inputs) == 3:
            inputs[1:] = [_repeats(g, *inputs)]
        case "Concat", _ if opset < 4:
            attributes.setdefault("axis", 1)
        case "Cast", {"to": str(name)}:
            attributes["to"] = _TYPE_CODES.get(name, name)
        case "Selu", _ if opset < 6:
            attributes = {"alpha": 1.6732, "gamma": 1.0507} | attributes
        case "Upsample", {"height_scale": _, "width_scale": _}:
            scales = attributes.pop("height_scale"), attributes.pop("width_scale")
            attributes["scales"] = (1.0, 1.0, *scales)
    return replace(node, inputs=tuple(inputs), attributes=attributes, opset=FIRST_MODERN)


def _aligned(g: Builder, x: str, other: str, axis: int) -> str:
    """Give `x` trailing axes of one, so that its first lies along `axis` of the `other`."""
    shape = g("Shape", x)
    rank = g("Shape", g("Shape", other)) if axis >= 0 else g.constant([0])
    missing = g("Sub", g("Sub", rank, g("Shape", shape)), np.array([axis]))
    ones = g("ConstantOfShape", g("Max", missing, np.array([0])), value=np.array([1]))
    return g("Reshape", x, g("Concat", shape, ones, axis=0), allowzero=1)


def _repeats(g: Builder, x: str, tiles: str, axis: str) -> str:
    """The first Tile has one count and its axis, in the type of `x`. Give a count for each axis."""
    tiles, axis = (g("Cast", name, to=_TYPE_CODES["INT64"]) for name in (tiles, axis))
    rank, one = g("Size", g("Shape", x)), np.array(1)
    axes = g("Range", np.array(0), rank, one)
    is_chosen = g("Or", g("Equal", axes, axis), g("Equal", g("Sub", axes, rank), axis))
    return g("Where", is_chosen, tiles, one)
