"""Joins arithmetic and activations that follow each other into one `Chain` node.

Its links are run one at a time, so they round exactly as the separate nodes do.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from shadercache.graph.activations import CONSTANT, NO_ACTIVATION, PREVIOUS, Link
from shadercache.graph.folding import drop_unused
from shadercache.graph.fusion import activation_of, count_readers
from shadercache.graph.model import Array, Graph, Node
from shadercache.graph.origins import origins_of

_BINARY = ("Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu")
_MOST_TENSORS = 3


def join_chains(graph: Graph, is_float: Callable[[str], bool], most_links: int) -> Graph:
    readers = count_readers(graph)
    chains: dict[str, Node] = {}
    # A chain moves to the place of its last node, where all its inputs exist.
    nodes: dict[tuple[str, ...], Node] = {}
    for node in graph.nodes:
        nodes[node.outputs] = node
        result = node.outputs[0]
        if not is_float(result) or not (alone := _extended(None, node, graph.constants)):
            continue
        chains[result] = alone
        if node.op == "Clip":  # It would take a launch for each bound.
            nodes[node.outputs] = alone
        for name in node.inputs:
            is_private = name in chains and readers[name] == node.inputs.count(name)
            has_room = is_private and len(chains[name].attributes["links"]) < most_links
            if has_room and (longer := _extended(chains[name], node, graph.constants)):
                del nodes[name,]
                chains[result] = nodes[node.outputs] = longer
                break
    return drop_unused(replace(graph, nodes=tuple(nodes.values())))


def _extended(chain: Node | None, node: Node, constants: Mapping[str, Array]) -> Node | None:
    """Return `chain` with `node` as its last link, if the kernel can run that."""
    operands: tuple[str, ...]
    if node.op in _BINARY and len(node.inputs) == 2:
        op, operands = node.op, node.inputs
        activation = node.attributes.get("activation", NO_ACTIVATION)
    elif activation := activation_of(node, constants):
        op, operands = "", node.inputs[:1] * 2
    else:
        return None
    tensors, links = (list(chain.inputs), chain.attributes["links"]) if chain else ([], ())
    sources, constant = [], 0.0
    for name in operands:
        if chain and name == chain.outputs[0]:
            sources.append(PREVIOUS)
        elif op and name in constants and not constants[name].ndim and CONSTANT not in sources:
            sources.append(CONSTANT)
            constant = float(constants[name])
        else:
            tensors += [] if name in tensors else [name]
            sources.append(tensors.index(name))
    if len(tensors) > _MOST_TENSORS:
        return None
    attributes = {"links": (*links, Link(op, sources[0], sources[1], constant, activation))}
    origins = origins_of(*filter(None, (chain, node)))
    return Node("Chain", tuple(tensors), node.outputs, attributes, node.name, origins=origins)
