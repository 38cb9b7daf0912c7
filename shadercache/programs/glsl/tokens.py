"""A cursor over the tokens of WGSL text."""

import re
from typing import NoReturn

from shadercache.errors import CompileError

_TOKEN = re.compile(
    r"""//[^\n]* | \n | 0x[0-9a-fA-F]+[iu]? | \d+\.?\d*(?:e[+-]?\d+)?[fiu]? | \w+
    | -> | \+\+ | -- | && | \|\| | (?:<<|>>|[-+*/%&|^<>=!])=? | \S""",
    re.VERBOSE,
)


class Tokens:
    def __init__(self, text: str) -> None:
        self._remaining: list[tuple[str, int]] = []
        line = 1
        for token in _TOKEN.findall(text):
            if token == "\n":
                line += 1
            elif not token.startswith("//"):
                self._remaining.append((token, line))
        self._remaining.reverse()
        self.next, self.line = "", 1
        self._advance()

    def take(self) -> str:
        token = self.next
        if not token:
            self.reject("the text ends too early")
        self._advance()
        return token

    def accept(self, token: str) -> bool:
        if self.next != token:
            return False
        self._advance()
        return True

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                self.reject(f"expected '{token}', found '{self.next}'")

    def close_angle(self) -> None:
        """Take one `>`, which may be the start of `>>` or `>=`."""
        if len(self.next) > 1 and self.next[0] == ">":
            self.next = self.next[1:]
        else:
            self.expect(">")

    def reject(self, reason: str) -> NoReturn:
        raise CompileError(f"line {self.line} is outside the portable subset of WGSL: {reason}")

    def _advance(self) -> None:
        self.next, self.line = self._remaining.pop() if self._remaining else ("", self.line)
