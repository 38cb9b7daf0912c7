"""`explain`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from shadercache.cli.formats import format_count, format_node, format_table
from shadercache.cli.options import Json, ModelFile
from shadercache.cli.output import print_json, print_lines

if TYPE_CHECKING:
    from shadercache.planner.explaining import Explanation, NodeExplanation

_ROLES = {
    "device": "on the device",
    "fused": "fused",
    "host": "on the host",
    "folded": "folded",
    "unused": "unused",
    "unsupported": "unsupported",
    "unknown": "after an unsupported node",
}


def explain(model: ModelFile, json: Json = False) -> None:
    """Show what becomes of each node, without a device."""
    from shadercache.planner.explaining import explain_model

    explanation = explain_model(model)
    if json:
        print_json(asdict(explanation))
    else:
        print_lines(*_table(explanation), *_summary(explanation))


def _table(explanation: "Explanation") -> Iterator[str]:
    rows = [(format_node(node.name), node.op, _served_by(node)) for node in explanation.nodes]
    if rows:
        yield from format_table(("Node", "Operator", "Served by"), rows, left=3)
        yield ""


def _served_by(node: "NodeExplanation") -> str:
    """A fused node follows the one that it was fused into."""
    if node.fused_into:
        return "  fused"
    return ", ".join(node.programs) or _ROLES[node.role]


def _summary(explanation: "Explanation") -> Iterator[str]:
    counts = Counter("fused" if node.fused_into else node.role for node in explanation.nodes)
    if counts:
        roles = ", ".join(f"{counts[role]} {text}" for role, text in _ROLES.items() if counts[role])
        yield f"{format_count(counts.total(), 'node')}: {roles}"
    if programs := explanation.programs:
        yield f"{format_count(len(programs), 'program')}: {', '.join(programs)}"
    if explanation.unsupported:
        yield "The model cannot load, because these are not supported:"
        yield from (f"  {what}" for what in explanation.unsupported)
