"""What a file says of a tensor, and a constant's real values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tflite

from shadercache.graph.limits import HIGHEST_RANK
from shadercache.graph.model import Array, DType
from shadercache.graph.tflite.sparse import densify
from shadercache.uniforms.strides import ceil_div

FLOAT = np.dtype("float32")
VARIABLE = "a variable"
_PLAIN = ("float32", "float16", "bool", "int32", "int64", "uint16", "uint32")
QUANTISABLE = ("int8", "uint8", "int16")
_DTYPES: dict[str, DType] = {name: np.dtype(name) for name in (*_PLAIN, *QUANTISABLE)}
_DTYPES |= {"int4": np.dtype("int8"), "bfloat16": FLOAT}


def enum_names(enum: type) -> dict[int, str]:
    return {number: name for name, number in vars(enum).items() if not name.startswith("_")}


_TYPES = enum_names(tflite.TensorType)


class Quantisation(NamedTuple):
    """A real value is `scale * (stored - zero_point)`. Weights may have a pair for each channel."""

    scale: Array
    zero_point: Array
    axis: int

    def equals(self, other: "Quantisation | None") -> bool:
        return other is not None and (
            np.array_equal(self.zero_point, other.zero_point)
            and np.allclose(self.scale, other.scale, rtol=1e-4, atol=0)
        )


@dataclass(frozen=True, eq=False)
class Tensor:
    index: int
    name: str
    dtype: DType
    shape: tuple[int | None, ...]
    """Empty for a scalar, but also where the file states no rank."""
    quantisation: Quantisation | None
    obstacle: str | None
    """Why it cannot be computed with. This completes "ADD with ..."."""
    integer_scale: tuple[float, int] | None = None
    """The scale and zero point of an int32 tensor. Only QUANTIZE takes it for real values."""

    @property
    def computed_as(self) -> DType:
        return FLOAT if self.quantisation or self.dtype.kind == "f" else self.dtype


def vector(table: Any, field: str) -> Array:
    """The generated accessors give 0 for a vector that is left out."""
    values = getattr(table, f"{field}AsNumpy")()
    return values if isinstance(values, np.ndarray) else np.empty(0, np.int32)


def read_tensor(table: Any, index: int) -> Tensor:
    name = (table.Name() or b"").decode(errors="replace")
    extents, signature = vector(table, "Shape"), vector(table, "ShapeSignature")
    if len(extents) > HIGHEST_RANK:
        raise ValueError(f"the tensor {name!r} has {len(extents):,} axes")
    if len(signature) == len(extents):
        extents = np.where(signature < 0, signature, extents)
    shape = tuple(None if extent < 0 else extent for extent in extents.tolist())

    kind, parameters = _type_name(table), table.Quantization()
    dtype = _DTYPES.get(kind)
    if dtype is None:
        return Tensor(index, name, np.dtype(bytes), shape, None, f"{kind} data")
    quantisation, obstacle = None, VARIABLE if table.IsVariable() else None
    if dtype.name in QUANTISABLE and parameters is not None:
        quantisation = _quantisation(parameters, dtype, name)
        if parameters.DetailsType():
            obstacle = "blockwise or custom quantisation"
    integer_scale = None
    if dtype == np.int32 and parameters is not None and parameters.ScaleLength() == 1:
        integer_scale = parameters.Scale(0), int(vector(parameters, "ZeroPoint")[:1].sum())
    return Tensor(index, name, dtype, shape, quantisation, obstacle, integer_scale)


def _type_name(table: Any) -> str:
    return _TYPES.get(table.Type(), f"type {table.Type()}").lower()


def _quantisation(table: Any, dtype: DType, name: str) -> Quantisation | None:
    scale, zero_point = vector(table, "Scale"), vector(table, "ZeroPoint")
    if scale.size < 2 and not scale.any():
        return None
    if not zero_point.size:
        zero_point = np.zeros(1, np.int64)
    if scale.size == zero_point.size == 1:
        limits = np.iinfo(dtype)
        if not (0 < scale[0] < math.inf and limits.min <= zero_point[0] <= limits.max):
            raise ValueError(f"{name!r} has the scale {scale[0]} and zero point {zero_point[0]}")
    return Quantisation(scale, zero_point, table.QuantizedDimension())


def read_data(
    table: Any, tensor: Tensor, stored: memoryview, spend: Callable[[int], None]
) -> Array:
    """`spend` is told the number of elements before they are made."""
    shape = tuple(vector(table, "Shape").tolist())
    kind, size, sparsity = _type_name(table), math.prod(shape), table.Sparsity()
    bits = {"int4": 4, "bfloat16": 16}.get(kind, 8 * tensor.dtype.itemsize)
    if min(shape, default=0) < 0 or (sparsity is None and len(stored) != ceil_div(size * bits, 8)):
        raise ValueError(
            f"the tensor {tensor.name!r} has {len(stored):,} bytes, "
            f"which is not {kind} of shape {shape}"
        )
    spend(size + len(stored))
    values = _unpack(stored, kind)
    # What is left out of sparse integers is a stored zero, whatever the zero point.
    dense = values[:size].reshape(shape) if sparsity is None else densify(values, shape, sparsity)
    if tensor.quantisation is None:
        return dense.astype(tensor.computed_as, copy=False)
    return _dequantise(dense, tensor.quantisation)


def _unpack(stored: memoryview, kind: str) -> Array:
    match kind:
        case "int4":
            pairs = np.frombuffer(stored, np.int8)
            return np.stack([pairs << 4, pairs], axis=-1).ravel() >> 4
        case "bfloat16":
            return (np.frombuffer(stored, np.uint16).astype(np.uint32) << 16).view(FLOAT)
        case "bool":
            return np.frombuffer(stored, np.uint8).astype(bool)
    return np.frombuffer(stored, kind)


def _dequantise(stored: Array, quantisation: Quantisation) -> Array:
    def spread(values: Array) -> Array:
        shape = [1] * stored.ndim
        if values.size > 1:
            shape[quantisation.axis] = stored.shape[quantisation.axis]
        return values.astype(FLOAT).reshape(shape)

    return np.asarray(spread(quantisation.scale) * (stored - spread(quantisation.zero_point)))
