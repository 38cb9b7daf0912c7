"""Spells out the zeros that WGSL promises, for a user's text may count on them.

OpenGL gives none. wgpu leaves workgroup memory as it finds it, and zeroes a variable that is
declared in a loop only for the first turn.
"""

from collections.abc import Iterator, Mapping, Sequence

from shadercache.programs.wgsl import Token

_ANGLES = {"<": 1, ">": -1, ">>": -2}


def with_zeros(text: str, declarations: Sequence[Sequence[Token]]) -> str:
    """`text` on the same lines, then `fn sc_clear(lane)`, which every lane must call first."""
    for tokens in reversed(declarations):
        for end, type in reversed(list(_bare_variables(tokens))):
            text = f"{text[:end]} = {type}(){text[end:]}"
    texts = [[token.text for token in tokens] for tokens in declarations]
    named = {words[1]: words for words in texts if words[0] in ("alias", "struct")}
    statements = []
    for words in texts:
        match words:
            case ["var", "<", "workgroup", ">", name, ":", *type_words, ";"]:
                statements.append(_clearing(name, " ".join(type_words), named))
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


def _clearing(place: str, type: str, named: Mapping[str, Sequence[str]], depth: int = 0) -> str:
    """The lanes share the outermost axis of an array, and lane 0 clears anything else.

    It goes part by part, since a type that holds an atomic has no zero value.
    """
    # Without its own name, a type that contains itself ends here, and the compiler reports it.
    others = {name: words for name, words in named.items() if name != type}
    match named.get(type):
        case ["alias", _, "=", *words, ";"]:
            return _clearing(place, " ".join(words), others, depth)
        case ["struct", _, "{", *words, "}"]:
            members = (member.partition(":") for member in _items(" ".join(words)))
            return " ".join(
                _clearing(f"{place}.{name.split()[-1]}", member_type.strip(), others, depth)
                for name, _, member_type in members
                if name
            )
    match _items(type.removeprefix("array <").removesuffix(">")):
        case [element, length] if type.startswith("array <"):
            index, first, step = f"sc_{depth}", *(("0", "1") if depth else ("sc_lane", "LANES"))
            header = f"var {index} = {first}; {index} < i32({length}); {index} += {step}"
            inner = _clearing(f"{place}[{index}]", element, named, depth + 1)
            return f"for ({header}) {{ {inner} }}"
    zeroing = (
        f"atomicStore(&{place}, 0);" if type.startswith("atomic <") else f"{place} = {type}();"
    )
    return zeroing if depth else f"if sc_lane == 0 {{ {zeroing} }}"


def _items(listed: str) -> list[str]:
    """What the commas outside all brackets separate. Within round ones, `>>` is a shift."""
    items, rounds, angles = [""], 0, 0
    for word in listed.split():
        rounds += (word == "(") - (word == ")")
        angles += 0 if rounds else _ANGLES.get(word, 0)
        if word == "," and not rounds and not angles:
            items.append("")
        else:
            items[-1] += f" {word}"
    return [item.strip() for item in items if item]
