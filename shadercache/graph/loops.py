"""How a loop stands in the flat graph: its body lies between a `LoopStart` and a `LoopEnd`.

    turn, *carried = LoopStart(most_turns, condition, 0, *initial)
    ...
    _, *final, *stacked = LoopEnd(turn, condition, turn + 1, *carried_on, *scanned)

So the passes see a body's nodes as they see any others. They may move a node into a body, which
repeats it, but only the `LoopEnd` may take a value out.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from shadercache.errors import ModelError
from shadercache.graph.building import Builder
from shadercache.graph.model import DType, Node

START, END = "LoopStart", "LoopEnd"
FIRST_CARRIED = 2
"""Among the inputs of both nodes. Among their outputs, the carried values come first."""
_UNCOUNTED = np.iinfo(np.int64).max


class Turn(NamedTuple):
    """What a body gives."""

    condition: str
    """Whether another turn follows. An empty name means that it does."""
    carried: Sequence[str]
    scanned: Sequence[str] = ()
    """Each is stacked over the turns."""


Body = Callable[[str, list[str]], Turn]
"""Adds the nodes of a turn, given its number and the carried values."""


def write_loop(
    g: Builder, most_turns: str, condition: str, initial: Sequence[str], body: Body, **stacking: Any
) -> list[str]:
    """Add a loop. Return its final carried values, then its stacked ones.

    `most_turns` and `condition` may be left out. `stacking` holds attributes of the `LoopEnd`.
    """
    always, count = np.array(True), 1 + len(initial)
    limits = most_turns or np.array(_UNCOUNTED), condition or always
    turn, *carried = g.several(START, count, *limits, np.array(0, np.int64), *initial)
    first = len(g.nodes)
    again, carried_on, scanned = body(turn, carried)
    is_read = turn in (*carried_on, *scanned) or any(turn in x.inputs for x in g.nodes[first:])
    next_turn = g("Add", turn, np.array(1, np.int64)) if is_read else turn
    operands = turn, again or always, next_turn, *carried_on, *scanned
    return g.several(END, count + len(scanned), *operands, **stacking)[1:]


def loop_spans(nodes: Sequence[Node]) -> Iterator[tuple[int, int]]:
    """Yield the positions of each loop's start and end, inner loops first."""
    starts = {}
    for position, node in enumerate(nodes):
        if node.op == START:
            starts[node.outputs[0]] = position
        elif node.op == END:
            yield starts[node.inputs[0]], position


def check_carried_types(nodes: Sequence[Node], dtypes: Mapping[str, DType]) -> None:
    """Refuse a loop whose body changes the type of a value that it carries."""
    for start, end in loop_spans(nodes):
        for before, after in zip(nodes[start].outputs, nodes[end].outputs, strict=False):
            if after in dtypes and dtypes[before] != dtypes[after]:
                raise ModelError(
                    f"the {nodes[start]} is malformed: "
                    f"it carries {dtypes[before]} in and {dtypes[after]} out"
                )


def captured_by(nodes: Sequence[Node], start: int, end: int) -> set[str]:
    """Return the values from outside that a loop's turns read."""
    read = {name for node in nodes[start + 1 : end + 1] for name in node.inputs if name}
    return read.difference(*(node.outputs for node in nodes[start:end]))
