"""WGSL as text: its tokens, the words that it keeps for itself, and how to point at a line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shadercache.errors import CompileError

_RESERVED = """alias break case const const_assert continue continuing default diagnostic discard
    else enable false fn for if let loop override requires return struct switch true var while
    NULL Self abstract active alignas alignof as asm asm_fragment async attribute auto await become
    cast catch class co_await co_return co_yield coherent column_major common compile
    compile_fragment concept const_cast consteval constexpr constinit crate debugger decltype delete
    demote demote_to_helper do dynamic_cast enum explicit export extends extern external fallthrough
    filter final finally friend from fxgroup get goto groupshared highp impl implements import
    inline instanceof interface layout lowp macro macro_rules match mediump meta mod module move mut
    mutable namespace new nil noexcept noinline nointerpolation non_coherent noncoherent
    noperspective null nullptr of operator package packoffset partition pass patch pixelfragment
    precise precision premerge priv protected pub public readonly ref regardless register
    reinterpret_cast require resource restrict self set shared sizeof smooth snorm static
    static_assert static_cast std subroutine super target template this thread_local throw trait try
    type typedef typeid typename typeof union unless unorm unsafe unsized use using varying virtual
    volatile wgsl where with writeonly yield"""
RESERVED = frozenset(_RESERVED.split())

_TOKEN = re.compile(
    r"""//[^\n]* | /\* | \n
    | 0[xX][0-9a-fA-F.]+[pP][+-]?\d+[fh]? | 0[xX][0-9a-fA-F.]+[iu]?
    | (?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?[fhiu]? | \w+
    | -> | \+\+ | -- | && | \|\| | (?:<<|>>|[-+*/%&|^<>=!])=? | \S""",
    re.VERBOSE,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_CLOSING = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    text: str
    line: int
    end: int = 0
    """Its place in the text."""


def tokens_of(text: str) -> Iterator[Token]:
    line, position = 1, 0
    while match := _TOKEN.search(text, position):
        token, position = match[0], match.end()
        if token == "\n":
            line += 1
        elif token == "/*":
            position = _comment_end(text, position, line)
            line += text.count("\n", match.start(), position)
        elif not token.startswith("//"):
            yield Token(token, line, position)


def _comment_end(text: str, start: int, line: int) -> int:
    depth = 1
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise error_at(text, line, "this comment is never closed")


def declarations_of(text: str) -> list[list[Token]]:
    """The tokens of each outermost declaration. Brackets must pair up."""
    declarations: list[list[Token]] = [[]]
    opened: list[Token] = []
    for token in tokens_of(text):
        declarations[-1].append(token)
        if token.text in _CLOSING:
            opened.append(token)
        elif token.text in ")]}":
            if not opened:
                raise error_at(text, token.line, f"this '{token.text}' closes nothing")
            if _CLOSING[opened[-1].text] != token.text:
                break
            opened.pop()
        if not opened and token.text in ";}":
            declarations.append([])
    if opened:
        raise error_at(text, opened[-1].line, f"this '{opened[-1].text}' is never closed")
    if unfinished := declarations.pop():
        raise error_at(text, unfinished[0].line, "this declaration never ends")
    return [tokens for tokens in declarations if tokens[0].text != ";"]


def error_at(text: str, line: int, problem: str) -> CompileError:
    quoted = text.split("\n")[line - 1].strip()
    return CompileError(f"line {line}: {problem}\n{line:4} | {quoted}")
