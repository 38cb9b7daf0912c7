"""Finds the values whose last bit matters, so that no pass rounds them in another way.

Rearranging float arithmetic moves a result by a bit or two. That is harmless until something like
`Floor` turns 5.9999995 into 5.
"""

from collections.abc import Callable, Container, Iterable

from shadercache.graph.model import Graph

_DISCONTINUOUS = frozenset(
    (
        *("Ceil", "Floor", "Mod", "Round", "Shrink", "Sign", "ThresholdedRelu"),
        *("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
        *("ArgMax", "ArgMin", "Hardmax", "TopK"),
        *("LoopStart", "LoopEnd"),  # What a loop carries may meet any of those in a later turn.
    )
)
# These compare and round only to quantise, where runtimes already differ by a step.
_QUANTISERS = frozenset(("DynamicQuantizeLinear", "com.microsoft.DynamicQuantizeMatMul"))
# Each runtime sums in an order of its own, so a model cannot count on the last bit of these.
_INEXACT = frozenset(("Conv", "ConvTranspose", "Gemm", "MatMul", "Softmax"))


def sensitive_values(
    graph: Graph,
    is_float: Callable[[str], bool],
    also: Iterable[str] = (),
    inexact: Container[str] = _INEXACT,
) -> set[str]:
    """Return the values that lead to a discontinuous operator, or to one of `also`."""
    sensitive = set(also)
    for node in reversed(graph.nodes):
        result = node.outputs[0]
        jumps = node.op in _DISCONTINUOUS or (node.op == "Cast" and not is_float(result))
        jumps &= node.within not in _QUANTISERS
        if jumps or (node.op not in inexact and not sensitive.isdisjoint(node.outputs)):
            sensitive.update(filter(is_float, node.inputs) if jumps or is_float(result) else ())
    return sensitive
