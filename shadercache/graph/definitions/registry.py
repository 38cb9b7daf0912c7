"""The table of definitions.

A definition takes a builder, the node's inputs and, as keywords, its attributes. It returns the
name of each result, or raises `NotImplementedError` with words that complete "Unique with ...".
"""

from collections.abc import Callable, Sequence
from typing import Self, TypeVar

from shadercache.graph.building import Builder
from shadercache.graph.element_types import code_of
from shadercache.graph.model import DType

Definition = TypeVar("Definition", bound=Callable[..., str | Sequence[str]])

DEFINITIONS: dict[str, Callable[..., str | Sequence[str]]] = {}


class Value(str):
    """The name of an input, with its type."""

    __slots__ = ("dtype",)
    dtype: DType

    def __new__(cls, name: str, dtype: DType) -> Self:
        value = super().__new__(cls, name)
        value.dtype = dtype
        return value


def definition(name: str) -> Callable[[Definition], Definition]:
    def register(function: Definition) -> Definition:
        DEFINITIONS[name] = function
        return function

    return register


def cast(g: Builder, x: str, dtype: DType | type | str) -> str:
    return g("Cast", x, to=code_of(dtype))
