"""Collects the nodes and constants that TFLite's operators become.

TFLite's images are channels-last, and ONNX's convolutions channels-first. A transpose costs nothing
to run, but fusion cannot see through one, so a value keeps the order that it was made in until
something needs the other.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from shadercache.errors import UnsupportedModelError
from shadercache.graph import building
from shadercache.graph.element_types import code_of
from shadercache.graph.model import Array, DType, Node, Origin
from shadercache.graph.tflite.tensors import FLOAT, Quantisation, Tensor


@dataclass(frozen=True, eq=False)
class Value:
    """One of the file's tensors in the graph. A quantised one holds its real values, in float."""

    name: str
    tensor: Tensor
    order: tuple[int, ...] = ()
    """The file's axes as the graph has them, or nothing if the two agree."""
    constant: Array | None = None

    @property
    def rank(self) -> int:
        return len(self.order or self.tensor.shape) if self.constant is None else self.constant.ndim


Operand: TypeAlias = Value | str | Array | float | Sequence[int] | None
"""A value in the file's order, a name in the graph, or a constant: float32, or else int64."""


def channels_first(rank: int) -> tuple[int, ...]:
    return (0, rank - 1, *range(1, rank - 1))


class Builder(building.Builder):
    def __init__(self, taken: Iterable[str]) -> None:
        super().__init__(taken)
        self.origin = Origin("", "")
        """What the nodes that are added next stand for."""
        self.zero_padded: dict[str, tuple[Value, Array]] = {}
        """What these values were padded from, and by how much before and after each axis."""
        self._transposed: dict[tuple[str, tuple[int, ...]], str] = {}
        self._stored: dict[tuple[str, Tensor], str] = {}

    def __call__(self, op: str, *operands: Operand, **attributes: Any) -> str:
        """Add an ONNX node, and return the name of its result."""
        return self.several(op, 1, *operands, **attributes)[0]

    def several(self, op: str, results: int, *operands: Operand, **attributes: Any) -> list[str]:
        inputs = tuple(map(self.name_of, operands))
        outputs = [self.fresh(op) for _ in range(results)]
        name, origins = self.origin.name, (self.origin,)
        self.nodes.append(Node(op, inputs, tuple(outputs), attributes, name, origins=origins))
        return outputs

    @contextmanager
    def subgraph(self) -> Iterator[None]:
        """Keep what is added meanwhile from being reused outside, where it may not exist."""
        outside = self.origin, self._transposed, self._stored
        self._transposed, self._stored = {}, {}
        yield
        self.origin, self._transposed, self._stored = outside

    def name_of(self, operand: Operand) -> str:
        if operand is None or isinstance(operand, str):
            return operand or ""
        if isinstance(operand, Value):
            return self.in_order(operand, ())
        if not isinstance(operand, np.ndarray):
            operand = np.array(operand, FLOAT if isinstance(operand, float) else np.int64)
        return self.constant(operand)

    def in_order(self, value: Value, order: tuple[int, ...]) -> str:
        if value.order == order:
            return value.name
        if (value.name, order) not in self._transposed:
            if order:
                made = self("Transpose", value, perm=order)
            else:
                made = self("Transpose", value.name, perm=tuple(np.argsort(value.order).tolist()))
            self._transposed[value.name, order] = made
        return self._transposed[value.name, order]

    def cast(self, operand: Operand, dtype: DType | type) -> str:
        return self("Cast", operand, to=code_of(dtype))

    def integers(self, operand: Operand) -> str:
        """A shape or axes as ONNX takes them. TFLite allows int32, and often a scalar."""
        return self("Reshape", self.cast(operand, np.int64), [-1])

    def from_stored(self, stored: str, tensor: Tensor) -> str:
        """Real values, from those of the tensor's own type."""
        if tensor.quantisation:
            real = self("DequantizeLinear", stored, *_linear(tensor, tensor.quantisation))
        else:
            real = stored if tensor.dtype == tensor.computed_as else self.cast(stored, FLOAT)
        self._stored[real, tensor] = stored
        return real

    def to_stored(self, real: str, tensor: Tensor) -> str:
        if (real, tensor) in self._stored:
            return self._stored[real, tensor]
        if tensor.quantisation:
            return self("QuantizeLinear", real, *_linear(tensor, tensor.quantisation))
        return real if tensor.dtype == tensor.computed_as else self.cast(real, tensor.dtype)


def _linear(tensor: Tensor, quantisation: Quantisation) -> tuple[Array, Array]:
    if quantisation.scale.size > 1:
        raise UnsupportedModelError(
            f"the tensor {tensor.name!r} is quantised by channel, "
            "which is supported only for weights"
        )
    return quantisation.scale.reshape(()), quantisation.zero_point.astype(tensor.dtype).reshape(())
