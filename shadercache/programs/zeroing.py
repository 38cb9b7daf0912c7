"""Spells out the zeros that WGSL promises, for a user's text may count on them.

OpenGL gives none. wgpu leaves workgroup memory as it finds it, and zeroes a variable that is
declared in a loop only for the first turn.
"""

from collections.abc import Iterator, Sequence

from shadercache.programs.wgsl import Token


def with_zeros(text: str, declarations: Sequence[Sequence[Token]]) -> str:
    """`text` on the same lines, then `fn sc_clear(lane)`, which every lane must call first."""
    for tokens in reversed(declarations):
        for end, type in reversed(list(_bare_variables(tokens))):
            text = f"{text[:end]} = {type}(){text[end:]}"
    statements = []
    for tokens in declarations:
        match [token.text for token in tokens]:
            case ["var", "<", "workgroup", ">", name, ":", *words, ";"]:
                statements.append(_clearing(name, " ".join(words)))
    barrier = ["workgroupBarrier();"] if statements else []
    return "\n".join([text, "fn sc_clear(sc_lane: i32) {", *statements, *barrier, "}"])


def _bare_variables(tokens: Sequence[Token]) -> Iterator[tuple[int, str]]:
    """Where each `var name: type;` in a function ends, and that type."""
    words = [token.text for token in tokens]
    for start, word in enumerate(words):
        if start and word == "var" and ";" in words[start:]:
            stop = words.index(";", start)
            declared = " ".join(words[start:stop])
            if "=" not in declared and ":" in declared:
                yield tokens[stop - 1].end, declared.partition(":")[2].strip()


def _clearing(place: str, type: str, depth: int = 0) -> str:
    """The lanes share the outermost axis of an array, and lane 0 clears anything else."""
    if not type.startswith("array <"):
        zeroing = f"atomicStore(&{place}, 0);" if type.startswith("atomic <") else ""
        zeroing = zeroing or f"{place} = {type}();"
        return zeroing if depth else f"if sc_lane == 0 {{ {zeroing} }}"
    element, length = _element_and_length(type.removeprefix("array <").removesuffix(">"))
    index, first, step = f"sc_{depth}", *(("0", "1") if depth else ("sc_lane", "LANES"))
    inner = _clearing(f"{place}[{index}]", element, depth + 1)
    return f"for (var {index} = {first}; {index} < i32({length}); {index} += {step}) {{ {inner} }}"


def _element_and_length(arguments: str) -> tuple[str, str]:
    for position, letter in enumerate(arguments):
        element = arguments[:position]
        if letter == "," and element.count("<") == element.count(">"):
            return element.strip(), arguments[position + 1 :].strip(" ,")
    return arguments, ""
