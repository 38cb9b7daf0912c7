"""A cursor over the tokens of one declaration, and the two ways to turn it down."""

from collections.abc import Iterator, Sequence

from shadercache.programs.wgsl import RESERVED, Token


class InvalidError(Exception):
    """The text is not WGSL. Whoever holds the cursor adds the line."""


class UnportableError(InvalidError):
    """The text may well be WGSL, but it has no safe rewrite."""

    def __init__(self, construct: str, advice: str = 'it needs backend="wgpu"') -> None:
        super().__init__(f"{construct} is outside the portable subset of WGSL; {advice}")


class Tokens:
    def __init__(self, tokens: Sequence[Token]) -> None:
        self._remaining = [Token("", tokens[-1].line), *reversed(tokens)]
        self.next, self.next_line, _ = self._remaining.pop()
        self.line = self.next_line
        """The one to blame: that of the token taken last, or of a statement that is starting."""

    def take(self) -> str:
        token, self.line = self.next, self.next_line
        if not token:
            raise InvalidError("the declaration ends too early")
        self.next, self.next_line, _ = self._remaining.pop()
        return token

    def are_next(self, first: str, second: str) -> bool:
        return self.next == first and self._remaining[-1].text == second

    def accept(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def expect(self, *tokens: str) -> None:
        for token in tokens:
            if not self.accept(token):
                raise InvalidError(f"expected '{token}', found '{self.next}'")

    def name(self) -> str:
        """A name that is being declared."""
        name = self.take()
        if name == "@":
            raise UnportableError(f"the attribute '@{self.next}'")
        if name in RESERVED:
            raise InvalidError(f"'{name}' is a reserved word in WGSL; choose another name")
        if not name.isidentifier():
            raise InvalidError(f"expected a name, found '{name}'")
        if not name.isascii():
            raise UnportableError(f"the name '{name}'", "spell it in ASCII")
        return name

    def listed(self, opening: str, closing: str) -> Iterator[None]:
        """Yield at each item of a list with commas, for the caller to read."""
        self.expect(opening)
        while not self.accept(closing):
            yield
            if self.next != closing:
                self.expect(",")

    def close_angle(self) -> None:
        """Take one `>`, which may be the start of `>>` or `>=`."""
        if len(self.next) > 1 and self.next[0] == ">":
            self.next = self.next[1:]
        else:
            self.expect(">")
