"""Which of a graph's values are sequences of tensors. Such a value has the type of its elements."""

from collections.abc import Sequence

from shadercache.graph.loops import END, FIRST_CARRIED, START
from shadercache.graph.model import Node

_MAKERS = frozenset(
    ("SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert", "SplitToSequence")
)
SEQUENCE_OPERATORS = _MAKERS | {"ConcatFromSequence", "MappedItem", "SequenceAt", "SequenceLength"}
PASSING = frozenset(("Identity", "Merge", "Switch"))
"""These hand on a sequence as they would a tensor."""


def sequence_names(nodes: Sequence[Node]) -> set[str]:
    names: set[str] = set()
    for node in nodes:
        if node.op in _MAKERS or (node.op in PASSING and not names.isdisjoint(node.inputs)):
            names.add(node.outputs[0])
        elif node.op in (START, END):
            carried = zip(node.inputs[FIRST_CARRIED:], node.outputs, strict=False)
            names.update(result for given, result in carried if given in names)
    return names
