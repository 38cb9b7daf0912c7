"""Passes that remove nodes: those on constants, identities, and those that nothing reads."""

from dataclasses import replace

import numpy as np

from shadercache.errors import ModelError
from shadercache.graph.host import HOST_OPERATORS, MALFORMED
from shadercache.graph.model import Graph


def fold_constants(graph: Graph) -> Graph:
    constants = dict(graph.constants)
    outputs = {output.name for output in graph.outputs}
    aliases: dict[str, str] = {}
    nodes = []
    for original in graph.nodes:
        node = replace(original, inputs=tuple(aliases.get(name, name) for name in original.inputs))
        result = node.outputs[0]
        if node.op in HOST_OPERATORS and all(name in constants for name in node.inputs if name):
            operands = [constants.get(name) for name in node.inputs]
            try:
                with np.errstate(all="ignore"):
                    value = HOST_OPERATORS[node.op](*operands, **node.attributes)
            except MALFORMED as error:
                raise ModelError(f"the {node} is malformed: {error}") from error
            constants[result] = np.asarray(value)
        elif node.op == "Identity" and result not in outputs:
            aliases[result] = node.input(0)
        else:
            nodes.append(node)
    return drop_unused(replace(graph, nodes=tuple(nodes), constants=constants))


def drop_unused(graph: Graph) -> Graph:
    used = {output.name for output in graph.outputs}
    nodes = []
    for node in reversed(graph.nodes):
        if not used.isdisjoint(node.outputs):
            nodes.append(node)
            used.update(filter(None, node.inputs))
    constants = {name: value for name, value in graph.constants.items() if name in used}
    return replace(graph, nodes=tuple(reversed(nodes)), constants=constants)
