"""All the work on a graph that needs no input shapes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shadercache.device import Target
from shadercache.graph import Array, Graph
from shadercache.graph.aliases import find_aliases
from shadercache.graph.attention import fuse_attention
from shadercache.graph.branches import guard_branches
from shadercache.graph.budget import Budget
from shadercache.graph.chains import join_chains
from shadercache.graph.element_types import widened
from shadercache.graph.excitation import merge_excitations
from shadercache.graph.filter_banks import frame_filter_banks
from shadercache.graph.folding import drop_unused, fold_constants, makes_halves
from shadercache.graph.fusion import fuse
from shadercache.graph.keeping import attach_biases, keep_or_widen
from shadercache.graph.limits import memory_as_limit
from shadercache.graph.loops import check_carried_types
from shadercache.graph.narrowing import narrow_bounds, narrow_casts
from shadercache.graph.patterns import rewrite_patterns
from shadercache.graph.residuals import merge_residuals
from shadercache.graph.siblings import gates, merge_siblings
from shadercache.graph.splitting import split_large_weights
from shadercache.planner.elements import FLOATS, HALF
from shadercache.planner.expanding import expand_definitions
from shadercache.planner.operators import OPERATORS
from shadercache.planner.packing import outgrows_its_file, pack_small_weights
from shadercache.planner.prepared import PreparedGraph, restore
from shadercache.planner.steps import choose_steps
from shadercache.programs.kernels.elementwise import MOST_LINKS
from shadercache.programs.kernels.reductions import MOST_EXCITED_CHANNELS


def budget_for(graph: Graph) -> Budget:
    sizes = {id(x): x.size for x in graph.constants.values()}  # One array may have many names.
    return Budget(graph.file_bytes, sum(sizes.values()))


def simplify(graph: Graph, budget: Budget) -> Graph:
    """Run the passes that come before anything is refused as unsupported."""
    # Definitions depend on types, so float16 stays as it is until they have been written out.
    folded = narrow_casts(fold_constants(graph, budget, halves=False))
    graph = keep_or_widen(expand_definitions(folded, budget), budget)
    halves = any(x.dtype == HALF for x in graph.constants.values())
    if graph is not folded or halves or any(map(makes_halves, graph.nodes)):
        constants = {name: widened(x) for name, x in graph.constants.items()}
        graph = fold_constants(replace(graph, constants=constants), budget)
    return guard_branches(graph)


@memory_as_limit()
def prepare(graph: Graph, target: Target | None = None) -> PreparedGraph:
    """With no `target`, leave out the merges that pay only on a hardware GPU."""
    budget, were_small = budget_for(graph), outgrows_its_file(graph)
    halves = {name for name, x in graph.constants.items() if x.dtype == HALF}
    graph = simplify(graph, budget)
    # This refuses what is unsupported or malformed, so the passes below need not expect it.
    steps, dtypes = choose_steps(graph)
    check_carried_types(graph.nodes, dtypes)
    on_host = {name for step in steps if step.on_host for name in step.node.outputs}

    def is_float(name: str) -> bool:
        return dtypes.get(name) in FLOATS and name not in on_host

    graph = find_aliases(graph, dtypes, on_host, budget)
    graph = narrow_bounds(frame_filter_banks(graph), on_host)
    graph = fuse_attention(graph, is_float)
    with np.errstate(all="ignore"):
        graph = attach_biases(rewrite_patterns(graph, is_float, halves))
        graph = _fused(graph, is_float, target, budget)
    graph = split_large_weights(graph)
    graph, encoders = pack_small_weights(graph, on_host, budget, were_small=were_small)
    graph, packers = _with_packed_weights(graph, on_host, budget)
    return replace(restore(graph), packers=packers | encoders)


def _fused(
    graph: Graph, is_float: Callable[[str], bool], target: Target | None, budget: Budget
) -> Graph:
    """A hardware GPU pays for each launch, and a software driver for each instruction."""
    if target is None or target.kernel_class == "software":
        return fuse(graph, is_float, budget)
    graph = fuse(graph, is_float, budget, kept=gates(graph))
    graph = merge_siblings(graph, target.limits.binding_bytes, budget)
    graph = merge_excitations(graph, is_float, MOST_EXCITED_CHANNELS, budget)
    return join_chains(merge_residuals(graph, is_float), is_float, MOST_LINKS)


def _with_packed_weights(
    graph: Graph, on_host: set[str], budget: Budget
) -> tuple[Graph, dict[str, Callable[[Array], Array]]]:
    constants = dict(graph.constants)
    taken = {*constants, *(value.name for value in graph.inputs)}
    taken.update(name for node in graph.nodes for name in node.outputs)
    packers, nodes = {}, []
    for node in graph.nodes:
        nodes.append(node)
        for position, pack in OPERATORS[node.op].pack.items():
            name = node.input(position)
            weights = None if node.outputs[0] in on_host else constants.get(name)
            if weights is None or not (packing := pack(nodes[-1], weights.shape)):
                continue
            # Nodes that read one constant in the same way share its packed form.
            name = f"{name} for {node.op} in {node.attributes.get('group', 1)} groups"
            while name in taken:
                name += "'"
            # Padding may multiply a weight's size. What is not packed here is packed by the device.
            if name not in packers and not budget.try_spend(packing.size - weights.size):
                continue
            constants[name], packers[name] = weights, packing.arrange
            inputs = list(packing.node.inputs)
            inputs[position] = name
            nodes[-1] = replace(packing.node, inputs=tuple(inputs))
    return drop_unused(replace(graph, nodes=tuple(nodes), constants=constants)), packers
