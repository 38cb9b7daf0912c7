"""`explain`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from shadercache.cli.formats import format_count, format_node, format_table
from shadercache.cli.options import Json, ModelFile
from shadercache.cli.output import print_json, print_lines
from shadercache.errors import NEXT_STEP

if TYPE_CHECKING:
    from shadercache.planner.explaining import Explanation, NodeExplanation

_MOST_REFUSED = 10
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
    elif explanation.unsupported:
        print_lines(
            *_causes(explanation), *_table(explanation.nodes, "unsupported"), *_summary(explanation)
        )
    else:
        print_lines(*_table(explanation.nodes), *_summary(explanation))


def _causes(explanation: "Explanation") -> Iterator[str]:
    yield "The model cannot load, because these are not supported:"
    yield from (f"  {what}" for what in explanation.unsupported)
    yield from (NEXT_STEP.strip(), "")


def _table(nodes: "Sequence[NodeExplanation]", role: str | None = None) -> Iterator[str]:
    """List every node, or the first few that have a role."""
    shown = [node for node in nodes if node.role == role][:_MOST_REFUSED] if role else nodes
    if rows := [(format_node(node.name), node.op, _served_by(node)) for node in shown]:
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
