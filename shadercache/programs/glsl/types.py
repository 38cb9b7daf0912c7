"""WGSL's types. Each prints as WGSL, and knows its name in GLSL."""

from typing import NamedTuple

# A literal without a suffix has one of these types, until its use gives it a real one.
WHOLE, REAL = "integer", "float"
INTEGERS = (WHOLE, "i32", "u32")
NUMBERS = (*INTEGERS, REAL, "f32")

_GLSL = {"f32": ("float", ""), "i32": ("int", "i"), "u32": ("uint", "u"), "bool": ("bool", "b")}


def identifier(name: str) -> str:
    """A suffix keeps names clear of GLSL's many reserved words. It reserves `gl_` too."""
    return f"user_{name}_0" if f"{name}_".startswith("gl_") else f"{name}_"


class Plain(NamedTuple):
    """A scalar, a vector, or a matrix whose columns are vectors."""

    scalar: str
    width: int = 1
    columns: int = 1

    @property
    def glsl(self) -> str:
        name, prefix = _GLSL[self.scalar]
        if self.columns > 1:
            return f"mat{self.columns}x{self.width}"
        return f"{prefix}vec{self.width}" if self.width > 1 else name

    def of(self, scalar: str) -> "Plain":
        return Plain(scalar, self.width, self.columns)

    def __str__(self) -> str:
        if self.columns > 1:
            return f"mat{self.columns}x{self.width}<{self.scalar}>"
        return f"vec{self.width}<{self.scalar}>" if self.width > 1 else self.scalar


class ArrayOf(NamedTuple):
    element: "Type"
    length: int | None

    @property
    def glsl(self) -> str:
        # GLSL writes the outer length of an array of arrays first.
        base, bracket, inner = self.element.glsl.partition("[")
        return f"{base}[{self.length or ''}]{bracket}{inner}"

    def __str__(self) -> str:
        return f"array<{self.element}{f', {self.length}' if self.length else ''}>"


class Struct(NamedTuple):
    name: str
    members: tuple[tuple[str, "Type"], ...]

    @property
    def glsl(self) -> str:
        return identifier(self.name)

    def __str__(self) -> str:
        return self.name


class Atomic(NamedTuple):
    content: Plain

    @property
    def glsl(self) -> str:
        return self.content.glsl

    def __str__(self) -> str:
        return f"atomic<{self.content}>"


class Nothing(NamedTuple):
    glsl: str = "void"

    def __str__(self) -> str:
        return "nothing"


Type = Plain | ArrayOf | Struct | Atomic | Nothing


def leaves(type: Type) -> int:
    """How many scalars, vectors and matrices a value of this type holds."""
    if isinstance(type, ArrayOf):
        return (type.length or 1) * leaves(type.element)
    return sum(leaves(member) for _, member in type.members) if isinstance(type, Struct) else 1


F32, I32, U32, BOOL, NOTHING = Plain("f32"), Plain("i32"), Plain("u32"), Plain("bool"), Nothing()

SHAPES = {f"vec{width}": (width, 1) for width in (2, 3, 4)} | {
    f"mat{columns}x{width}": (width, columns) for columns in (2, 3, 4) for width in (2, 3, 4)
}
PREDECLARED = {name: Plain(name) for name in _GLSL} | {
    name + scalar[0]: Plain(scalar, width, columns)
    for name, (width, columns) in SHAPES.items()
    for scalar in (("f32", "i32", "u32") if columns == 1 else ("f32",))
}
