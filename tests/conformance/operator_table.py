"""The table in docs/operators.md, from the code's own tables and the suite's record."""

import re
from pathlib import Path

from onnx import defs, load_from_string

from shadercache.graph.definitions import DEFINITIONS
from shadercache.graph.onnx.loops import LOOPING
from shadercache.planner.elements import FLOATS, INTEGERS
from shadercache.planner.operators import OPERATORS
from tests.conformance.suite import RECORD, cases

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"

_SUPPORTED = "Supported"
_FLOATS_ONLY = "Supported on floats, though ONNX also allows integers"
_BY_BODY = "Supported through ONNX's function body, unless that needs ranks or a refused operator"
_CONTRIBUTED = "Supported in ONNX Runtime's domain, `com.microsoft`"
_REFUSED = "Not supported"


def _lacks_integers(schema):
    allowed = {name for first in schema.inputs[:1] for name in first.types}
    return any(f"tensor({dtype})" in allowed for dtype in INTEGERS - OPERATORS[schema.name].types)


def _group(schema, proven):
    if schema.name in OPERATORS:
        if not _lacks_integers(schema):
            return _SUPPORTED
        assert OPERATORS[schema.name].types == FLOATS, f"no row describes {schema.name}"
        return _FLOATS_ONLY
    if schema.name in (*DEFINITIONS, *LOOPING, "Constant", "If"):
        return _SUPPORTED
    return _BY_BODY if schema.name in proven else _REFUSED


def _proven():
    """The operators of the cases that pass. To have a body is not enough: it may need ranks."""
    recorded = set(RECORD.read_text(encoding="utf-8").split())
    graphs = (load_from_string(case.model).graph for case in cases() if case.name in recorded)
    return {node.op_type for graph in graphs for node in graph.node}


def current_page():
    groups = {group: [] for group in (_SUPPORTED, _FLOATS_ONLY, _BY_BODY, _CONTRIBUTED, _REFUSED)}
    proven = _proven()
    for schema in defs.get_all_schemas():
        if not schema.domain:
            groups[_group(schema, proven)].append(schema.name)
    parts = (name.rpartition(".") for name in {*OPERATORS, *DEFINITIONS})
    groups[_CONTRIBUTED] = [name for domain, _, name in parts if domain == "com.microsoft"]
    rows = [f"| {group} | {', '.join(sorted(names))} |" for group, names in groups.items()]
    table = "\n".join(["| Status | Operators |", "|---|---|", *rows])
    page = PAGE.read_text(encoding="utf-8")
    return re.sub(r"(?s)(<!-- generated -->\n).*(<!-- end -->)", rf"\1{table}\n\2", page)
