"""The table in docs/operators.md, from the code's own tables."""

import re
from collections import defaultdict
from pathlib import Path

from onnx import defs

from shadercache.graph.definitions import DEFINITIONS
from shadercache.planner.elements import ALL_TYPES, FLOATS, INTEGERS, NUMBERS
from shadercache.planner.operators import OPERATORS

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"

_TYPE_NAMES = {FLOATS: "Floats", INTEGERS: "Integers", NUMBERS: "Floats and integers"}
_TYPE_NAMES[ALL_TYPES] = "Floats, integers and bool"


def _group(schema):
    if schema.name in OPERATORS:
        types = OPERATORS[schema.name].types
        return _TYPE_NAMES.get(types) or ", ".join(sorted(map(str, types))).capitalize()
    if schema.name in DEFINITIONS or schema.name in ("Constant", "If"):
        return "Written out as other operators"
    if schema.has_function or schema.has_context_dependent_function:
        return "Through ONNX's function body, if all that it uses is supported"
    return "Not supported"


def current_page():
    groups = defaultdict(list)
    for schema in defs.get_all_schemas():
        if not schema.domain:
            groups[_group(schema)].append(schema.name)
    rows = [f"| {group} | {', '.join(sorted(groups[group]))} |" for group in sorted(groups)]
    rows.sort(key=lambda row: row.startswith("| Not supported"))
    table = "\n".join(["| First input, or way | Operators |", "|---|---|", *rows])
    page = PAGE.read_text(encoding="utf-8")
    return re.sub(r"(?s)(<!-- generated -->\n).*(<!-- end -->)", rf"\1{table}\n\2", page)
