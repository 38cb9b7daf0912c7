"""ONNX's `Loop`, `Scan` and `SequenceMap`, each written as the graph's one kind of loop."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shadercache.errors import ModelError, UnsupportedModelError
from shadercache.graph.building import Builder
from shadercache.graph.host import MALFORMED
from shadercache.graph.limits import LimitError
from shadercache.graph.loops import Turn, write_loop
from shadercache.graph.model import REFUSAL, Node
from shadercache.graph.origins import origins_of

if TYPE_CHECKING:
    from onnx import GraphProto, ValueInfoProto

NODES_PER_OPERAND = 8
"""The most nodes that a loop is written with for each input or output, besides its body's."""
_BEFORE_THE_START = np.iinfo(np.int64).min


class Subgraph(NamedTuple):
    inputs: Sequence["ValueInfoProto"]
    outputs: Sequence["ValueInfoProto"]
    write: Callable[[Sequence[str]], list[str]]
    """Adds its nodes, and goes from the names of its inputs to those of its outputs."""


def write_looping(
    g: Builder,
    node: Node,
    graph: "GraphProto",
    write_graph: Callable[[dict[str, str]], list[str]],
) -> None:
    """Add one of the `LOOPING` operators. `write_graph` takes its body's inputs, by their names."""
    initialised = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in initialised]
    first, inner = len(g.nodes), set[int]()

    def write(given: Sequence[str]) -> list[str]:
        if len(given) != len(inputs):
            raise ValueError(f"its body takes {len(inputs)} inputs, and is given {len(given)}")
        start = len(g.nodes)
        results = write_graph({x.name: name for x, name in zip(inputs, given, strict=True)})
        g.nodes[start:] = map(_refused_if_seeded, g.nodes[start:])
        inner.update(range(start, len(g.nodes)))
        return results

    define = LOOPING[node.op]
    if node.op == "Scan" and node.opset < 9:
        define = _batched_scan
    attributes = {name: value for name, value in node.attributes.items() if name != "body"}
    signature = inspect.signature(define)
    if unknown := attributes.keys() - signature.parameters:
        raise UnsupportedModelError(
            f"the {node} has the attribute {min(unknown)!r}, which is not supported"
        )
    try:
        arguments = g, Subgraph(inputs, graph.output, write), *node.inputs
        signature.bind(*arguments, **attributes)  # Its message names no Python function.
        results = define(*arguments, **attributes)
        if len(node.outputs) > len(results):
            raise ValueError(f"it has {len(node.outputs)} outputs, and its body {len(results)}")
    except LimitError:
        raise
    except MALFORMED as error:
        raise ModelError(f"the {node} is malformed: {error}") from error
    pairs = zip(results, node.outputs, strict=False)
    g.nodes += [Node("Identity", (x,), (y,)) for x, y in pairs if y]
    name = node.name or next(filter(None, node.outputs))
    origins = origins_of(replace(node, name=name))
    for position in set(range(first, len(g.nodes))) - inner:
        g.nodes[position] = replace(g.nodes[position], name=name, within=node.op, origins=origins)


def _refused_if_seeded(node: Node) -> Node:
    """Every turn would draw the same numbers."""
    if "seed" in node.attributes and node.op.startswith(("Bernoulli", "Multinomial", "Random")):
        return replace(node, op=f"{REFUSAL}a seed inside a loop", within=node.op)
    return node


def _loop(
    g: Builder, body: Subgraph, most_turns: str = "", condition: str = "", *initial: str
) -> list[str]:
    """The body's condition counts even if the node has none, as in ONNX Runtime."""
    count = len(initial)
    _require(all(initial) and len(body.outputs) > count, "a carried value")
    _require(len(body.inputs) >= 2, "its body's turn number or condition")

    def turn(number: str, carried: list[str]) -> Turn:
        counters = zip((number, g.constant(True)), body.inputs, strict=False)
        given = [g("Reshape", x, np.array([1])) if _shape(info) else x for x, info in counters]
        again, *results = body.write([*given, *carried])
        return Turn(again, results[:count], results[count:])

    # As in ONNX Runtime, an open axis of a result that no turn makes is empty too.
    declared = map(_shape, body.outputs[1 + count :])
    shapes = tuple(shape and tuple(extent or 0 for extent in shape) for shape in declared)
    return write_loop(
        g, most_turns and _flat(g, most_turns), condition, initial, turn, shapes=shapes
    )


def _scan(
    g: Builder,
    body: Subgraph,
    *operands: str,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> list[str]:
    count = _state_count(body, operands, num_scan_inputs)
    input_axes = _one_each(scan_input_axes, num_scan_inputs, "scan_input_axes")
    output_axes = _one_each(scan_output_axes, len(body.outputs) - count, "scan_output_axes")
    scanned = _directed(g, operands[count:], input_axes, scan_input_directions)
    along = list(zip(scanned, input_axes, strict=True))

    def turn(number: str, states: list[str]) -> Turn:
        results = body.write([*states, *(g("ScanItem", x, number, axis=axis) for x, axis in along)])
        return Turn("", results[:count], results[count:])

    lengths = g("Concat", *(_extent(g, x, axis) for x, axis in along), axis=0)
    declared = map(_shape, body.outputs[count:])
    shapes = tuple(None if shape is None or None in shape else shape for shape in declared)
    results = write_loop(g, lengths, "", operands[:count], turn, shapes=shapes, axes=output_axes)
    return results[:count] + _directed(g, results[count:], output_axes, scan_output_directions)


def _batched_scan(
    g: Builder,
    body: Subgraph,
    lengths: str,
    *operands: str,
    num_scan_inputs: int,
    directions: Sequence[int] = (),
) -> list[str]:
    """Opset 8 scans each item of a batch for a length of its own, and pads the results."""
    count, zero = _state_count(body, operands, num_scan_inputs), np.array([0])
    longest = _extent(g, operands[count], 1)

    def item(number: str, _: list[str]) -> Turn:
        own = [g("ScanItem", x, number, axis=0) for x in operands]
        if lengths:
            length = _flat(g, g("ScanItem", lengths, number, axis=0))
            own[count:] = [g("Slice", x, zero, length) for x in own[count:]]
        results = _scan(
            g, body, *own, num_scan_inputs=num_scan_inputs, scan_input_directions=directions
        )
        if lengths:
            pads = g("Concat", zero, g("Sub", longest, length), axis=0)
            results[count:] = [g("Pad", y, pads, "", zero) for y in results[count:]]
        return Turn("", (), results)

    return write_loop(g, g("Concat", *(_extent(g, x, 0) for x in operands), axis=0), "", (), item)


def _sequence_map(g: Builder, body: Subgraph, sequence: str, *others: str) -> list[str]:
    types = [y.type.tensor_type.elem_type for y in body.outputs]
    _require(all(types) and all(others), "an input, or the type of an output of its body")

    def turn(number: str, made: list[str]) -> Turn:
        results = body.write([g("MappedItem", x, number, length) for x in (sequence, *others)])
        return Turn("", [g("SequenceInsert", *pair) for pair in zip(made, results, strict=True)])

    length = g("SequenceLength", sequence)
    return write_loop(g, length, "", [g("SequenceEmpty", dtype=code) for code in types], turn)


LOOPING: dict[str, Callable[..., list[str]]] = {
    "Loop": _loop,
    "Scan": _scan,
    "SequenceMap": _sequence_map,
}


def _require(is_there: bool, what: str) -> None:
    if not is_there:
        raise ValueError(f"it lacks {what}")


def _state_count(body: Subgraph, operands: Sequence[str], num_scan_inputs: int) -> int:
    if not 0 < num_scan_inputs <= len(operands):
        raise ValueError(f"it scans {num_scan_inputs} of {len(operands)} inputs")
    count = len(operands) - num_scan_inputs
    _require(all(operands) and len(body.outputs) >= count, "an input or a state")
    return count


def _one_each(values: Sequence[int], count: int, what: str) -> tuple[int, ...]:
    if values and len(values) != count:
        raise ValueError(f"it has {len(values)} {what} for {count} tensors")
    return tuple(values) or (0,) * count


def _directed(
    g: Builder, tensors: Sequence[str], axes: Sequence[int], directions: Sequence[int]
) -> list[str]:
    """Reverse each tensor whose direction is 1."""
    backwards = _one_each(directions, len(tensors), "directions")
    if not set(backwards) <= {0, 1}:
        raise ValueError(f"its directions are {backwards}, and each must be 0 or 1")
    return [
        g("Slice", x, *np.array([[-1], [_BEFORE_THE_START], [axis], [-1]])) if backward else x
        for x, axis, backward in zip(tensors, axes, backwards, strict=True)
    ]


def _extent(g: Builder, x: str, axis: int) -> str:
    return g("Gather", g("Shape", x), np.array([axis]))


def _flat(g: Builder, number: str) -> str:
    return g("Reshape", number, np.array([1]))


def _shape(value: "ValueInfoProto") -> tuple[int | None, ...] | None:
    tensor = value.type.tensor_type
    extents = (axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim)
    return tuple(extents) if tensor.HasField("shape") else None
