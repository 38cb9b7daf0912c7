"""Turns what a user declares into a `Kernel` like the built-in ones.

All of it goes into a shader, so it is all checked here.
"""

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from shadercache.errors import CompileError
from shadercache.programs.kernel import Constant, Kernel, Tuning
from shadercache.programs.wgsl import RESERVED, Token, declarations_of, error_at
from shadercache.programs.zeroing import with_zeros
from shadercache.uniforms import F32, I32, U32, FieldType, array_of

MOST_AXES = 8
CUT_SHORT = "sc_cut_short"
"""The array in which `loop_watch.wgsl` reports."""

_MOST_LANES = 1024
_LARGEST_F32 = 3.4028234e38
_SCALARS = {"f32": F32, "i32": I32, "u32": U32}
_AXES = array_of(I32, MOST_AXES)
_LAYOUT = {"shape": _AXES, "strides": _AXES, "rank": I32, "size": I32}
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_TYPE_NAME = re.compile(r"[fiu]32|f16|bool|array|atomic|vec[234][fhiu]?|mat[234]x[234][fh]?")
_GENERATED = ("LANES", "Params", "main", "params")
_ARGUMENTS = ("on_device", "run", "threads", "workgroups")
_SIGNATURES = re.compile(r"fn run \( (?:\w+ : ([iu]32)|group : ([iu]32) , lane : \2) (?:, )?\) {")


class Element(NamedTuple):
    """The type of a scalar parameter, or of an array's elements."""

    wgsl: str
    scalar: str
    width: int = 1

    @property
    def field(self) -> FieldType:
        return FieldType(self.wgsl, _SCALARS[self.scalar].code, self.width, 4 * self.width)


# A vec3 would leave a gap after each element, where a NumPy array has none.
_PLAIN = {scalar: Element(scalar, scalar) for scalar in _SCALARS} | {
    spelling: Element(f"vec{width}<{scalar}>", scalar, width)
    for scalar in _SCALARS
    for width in (2, 4)
    for spelling in (f"vec{width}<{scalar}>", f"vec{width}{scalar[0]}")
}
ELEMENTS = _PLAIN | {f"atomic<{each}>": Element(f"atomic<{each}>", each) for each in ("i32", "u32")}


def declare(
    name: str,
    source: str,
    reads: Mapping[str, str],
    writes: Mapping[str, str],
    scalars: Mapping[str, str],
    constants: Mapping[str, float],
    lanes: int,
) -> Kernel:
    _check_name(name)
    if not writes:
        raise ValueError(f"kernel {name!r} must write at least one array")
    if not isinstance(lanes, int) or isinstance(lanes, bool) or not 1 <= lanes <= _MOST_LANES:
        raise ValueError(f"workgroup_size must be from 1 to {_MOST_LANES}, not {lanes!r}")
    layouts = {f"{array}_{part}": _LAYOUT[part] for array in (*writes, *reads) for part in _LAYOUT}
    _check_arguments([*writes, *reads, *scalars, *constants], taken=layouts)
    text = _as_text(source)
    try:
        declarations = declarations_of(text)
        _check_body(text, declarations)
        work, index = _manner_of_running(text, declarations)
    except CompileError as error:
        raise CompileError(f"kernel {name!r}, {error}") from None

    loops = any(token.text in ("for", "loop", "while") for each in declarations for token in each)
    return Kernel(
        name,
        preface=with_zeros(text, declarations),
        body=[work, "loop_watch"] if loops else [work],
        start="sc_watched_work" if loops else "sc_work",
        writes={array: _element(array, type, ELEMENTS).wgsl for array, type in writes.items()}
        | ({CUT_SHORT: "i32"} if loops else {}),
        reads={array: _element(array, type, _PLAIN).wgsl for array, type in reads.items()},
        scalars={scalar: _element(scalar, type, _PLAIN).field for scalar, type in scalars.items()}
        | layouts
        | {"threads": I32, "sc_turns": I32},
        constants={"sc_Index": index} | {key: _constant(key, x) for key, x in constants.items()},
        software=Tuning(lanes),
        hardware=Tuning(lanes),
    )


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(
            f"{name!r} cannot be a name in a shader: use up to 64 ASCII letters, digits and "
            "underscores, starting with a letter"
        )


def _check_arguments(names: Sequence[str], taken: Mapping[str, object]) -> None:
    for name in names:
        _check_name(name)
        if name in RESERVED or _TYPE_NAME.fullmatch(name):
            raise ValueError(f"WGSL reserves the name {name!r}; choose another")
        if name in (*_GENERATED, *_ARGUMENTS, *taken) or name.startswith("sc_"):
            raise ValueError(f"shadercache uses the name {name!r} itself; choose another")
        if names.count(name) > 1:
            raise ValueError(
                f"{name!r} is declared twice; an array that is read and written belongs in "
                "`writes` alone"
            )


def _element(name: str, type: object, allowed: Mapping[str, Element]) -> Element:
    if not isinstance(type, str) or type not in allowed:
        raise ValueError(
            f"{name!r} cannot have the type {type!r}: use 'f32', 'i32', 'u32', a vec2 or vec4 of "
            "those or, in `writes`, 'atomic<i32>' or 'atomic<u32>'"
        )
    return allowed[type]


def _constant(name: str, value: object) -> Constant:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        if -(2**31) <= int(value) < 2**31:
            return int(value)
    elif isinstance(value, Real) and math.fabs(value) <= _LARGEST_F32:
        return float(value)
    raise ValueError(f"the constant {name!r} must be a bool, an i32 or a finite f32, not {value!r}")


def _as_text(source: object) -> str:
    """However a file was saved, its lines get the numbers that an editor shows."""
    if not isinstance(source, str):
        raise TypeError(f"a kernel's source is WGSL text, not {type(source).__name__}")
    return "\n".join(source.removeprefix("\N{BYTE ORDER MARK}").splitlines())


def _check_body(text: str, declarations: Sequence[Sequence[Token]]) -> None:
    for tokens in declarations:
        for before, (word, line, _) in zip((Token("", 0), *tokens), tokens, strict=False):
            if before.text == "@" and word in ("group", "binding", "compute"):
                problem = f"'@{word}' is generated; write `fn run`, and list arrays as arguments"
            elif word == "arrayLength":
                problem = "'arrayLength' counts padding; use `params.NAME_size`"
            elif word == "f16":
                problem = "neither backend has 'f16'; use f32, or pack2x16float to store halves"
            elif word.startswith("sc_") or (before is tokens[0] and _redeclares(before, word)):
                problem = f"shadercache uses the name '{word}' itself"
            else:
                continue
            raise error_at(text, line, problem)


def _redeclares(keyword: Token, name: str) -> bool:
    return keyword.text in ("alias", "const", "fn", "struct") and name in _GENERATED


def _manner_of_running(text: str, declarations: Sequence[Sequence[Token]]) -> tuple[str, str]:
    """The shader file that calls `run`, and the type of its parameters."""
    wanted = "`fn run(i: i32)` or `fn run(group: i32, lane: i32)`"
    for tokens in declarations:
        words = " ".join(token.text for token in tokens)
        if signature := _SIGNATURES.match(words):
            return ("each_thread", signature[1]) if signature[1] else ("each_lane", signature[2])
        if words.startswith("fn run "):
            raise error_at(text, tokens[0].line, f"expected {wanted}, with those two names")
    raise CompileError(f"in its source, does not define {wanted}")
