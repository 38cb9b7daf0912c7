"""What names mean within a declaration, and which of the module's variables it touches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from shadercache.programs.glsl.tokens import InvalidError, UnportableError
from shadercache.programs.glsl.types import PREDECLARED, Type
from shadercache.programs.glsl.values import Value


@dataclass
class Effects:
    """The module's variables that some code uses, and those of them that it changes."""

    uses: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)

    def include(self, other: "Effects") -> None:
        self.uses |= other.uses
        self.changes |= other.changes


@dataclass(frozen=True)
class Function:
    takes: tuple[Type, ...]
    result: Type
    effects: Effects


Meaning = Value | Type | Function
LOCAL = "a local variable"


class Scope:
    def __init__(self, in_module: Callable[[str], Meaning | None]) -> None:
        self._in_module = in_module
        self._blocks: list[dict[str, Value]] = [{}]
        self.effects = Effects()
        self.pending = Effects()
        """Of the statement that is being read."""

    def meaning(self, name: str) -> Meaning | None:
        for block in reversed(self._blocks):
            if name in block:
                return block[name]
        return self._in_module(name) or PREDECLARED.get(name)

    def declare(self, name: str, value: Value) -> None:
        if name in self._blocks[-1]:
            raise InvalidError(f"'{name}' is declared twice")
        self._blocks[-1][name] = value

    @contextmanager
    def block(self) -> Iterator[None]:
        self._blocks.append({})
        yield
        self._blocks.pop()

    @contextmanager
    def call(self, effects: Effects) -> Iterator[None]:
        """Around a call's arguments, which both languages evaluate before the call."""
        earlier, self.pending = self.pending, Effects()
        yield
        self.pending.include(effects)
        whole, self.pending = self.pending, earlier
        self.touch(whole)

    def touch(self, effects: Effects) -> None:
        """WGSL evaluates a statement from left to right. GLSL may take any order."""
        pending = self.pending
        if raced := (effects.uses & pending.changes) | (effects.changes & pending.uses):
            raise UnportableError(
                f"a statement that uses '{min(raced)}' beside a call that changes it",
                "give that call a `let` of its own",
            )
        pending.include(effects)

    def end_statement(self) -> None:
        self.effects.include(self.pending)
        self.pending = Effects()
