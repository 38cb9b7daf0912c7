"""Writes out the operators that have a definition but no lowering. That needs their types.

Following the types also gives one to each output that the file left without.
"""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from shadercache.errors import ModelError
from shadercache.graph.budget import Budget
from shadercache.graph.building import Builder
from shadercache.graph.definitions import DEFINITIONS, Value
from shadercache.graph.definitions.quantised import with_float_products
from shadercache.graph.host import MALFORMED
from shadercache.graph.model import REFUSAL, UNDECLARED, DType, Graph, Node, TensorInfo
from shadercache.graph.onnx.bodies import has_body, write_body
from shadercache.graph.onnx.schema import onnx_release
from shadercache.graph.origins import origins_of
from shadercache.planner.elements import FLOAT
from shadercache.planner.operators import OPERATORS
from shadercache.planner.operators.registry import Unsupported, Use


def expand_definitions(graph: Graph, budget: Budget) -> Graph:
    declared = all(output.dtype != UNDECLARED for output in graph.outputs)
    if declared and all(map(_is_lowered, graph.nodes)):
        return graph
    built = Builder.rewriting(graph)
    dtypes = {value.name: value.dtype for value in graph.inputs}
    done: list[Node] = []
    pending = list(reversed(with_float_products(graph).nodes))
    while pending:
        node = pending.pop()
        dtypes.update((x, built.constants[x].dtype) for x in node.inputs if x in built.constants)
        dtypes.update((x, FLOAT) for x in node.inputs if x in built.quantised)
        if any(name not in dtypes for name in node.inputs if name):
            done.append(node)
        elif _is_lowered(node):
            done.append(_typed(node, dtypes))
        elif is_defined(node) and (parts := _parts(built, node, dtypes)):
            pending += reversed(parts)
            budget.check_nodes(len(done) + len(pending))
            if node.op not in DEFINITIONS and not graph.onnx_release:
                graph = replace(graph, onnx_release=onnx_release())
        else:
            done.append(node)
    dtypes.update((name, array.dtype) for name, array in built.constants.items())
    graph = replace(graph, outputs=tuple(_declared(output, dtypes) for output in graph.outputs))
    return replace(graph, nodes=tuple(done), constants=built.constants, quantised=built.quantised)


def _is_lowered(node: Node) -> bool:
    """The attention kernel keeps no scores, so a node that gives them takes ONNX's body."""
    return node.op in OPERATORS and not (node.op == "Attention" and any(node.outputs[3:]))


def is_defined(node: Node) -> bool:
    return node.op in DEFINITIONS or has_body(node)


def _declared(output: TensorInfo, dtypes: dict[str, DType]) -> TensorInfo:
    """After a node that is not supported, the type stays unknown."""
    known = output.dtype == UNDECLARED and output.name in dtypes
    return replace(output, dtype=dtypes[output.name]) if known else output


def _typed(node: Node, dtypes: dict[str, DType]) -> Node:
    use = Use(node, [dtypes[name] for name in node.inputs if name])
    with suppress(Unsupported):  # Choosing the steps will list it.
        OPERATORS[node.op].check_attributes(node)
        results = OPERATORS[node.op].result_types(use)
        dtypes.update(zip(node.outputs, results, strict=False))
        if node.op == "Cast" and results == use.dtypes:
            return replace(node, op="Identity", attributes={}, origins=origins_of(node))
    return node


def _define(built: Builder, node: Node, dtypes: dict[str, DType]) -> str | Sequence[str]:
    inputs = [Value(name, dtypes[name]) if name else None for name in node.inputs]
    signature = _signature(node.op)
    is_open = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
    if not is_open and (unknown := node.attributes.keys() - signature.parameters):
        raise NotImplementedError(f"the attribute {min(unknown)!r}")
    signature.bind(built, *inputs, **node.attributes)  # Its message names no Python function.
    return DEFINITIONS[node.op](built, *inputs, **node.attributes)


@cache
def _signature(op: str) -> inspect.Signature:
    return inspect.signature(DEFINITIONS[op])


def _parts(built: Builder, node: Node, dtypes: dict[str, DType]) -> list[Node]:
    built.nodes.clear()
    if node.op in DEFINITIONS:
        try:
            results = _define(built, node, dtypes)
        except NotImplementedError as reason:
            return [Node(f"{REFUSAL}{reason}", node.inputs, node.outputs, origins=origins_of(node))]
        except MALFORMED as error:
            raise ModelError(f"the {node} is malformed: {error}") from error
        results = [results] if isinstance(results, str) else results
        if len(node.outputs) > len(results):
            raise ModelError(f"the {node} has {len(node.outputs)} outputs, not {len(results)}")
        pairs = zip(results, node.outputs, strict=False)
        built.nodes += [Node("Identity", (str(x),), (y,)) for x, y in pairs if y]
    else:
        write_body(built, node, dtypes)
    name, within = node.name or node.outputs[0], node.within or node.op
    return [
        replace(part, name=name, within=within, origins=origins_of(node)) for part in built.nodes
    ]
