"""The operators that read packed weights. Preparing a model puts them in place of the others."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from shadercache.graph.activations import NO_ACTIVATION, Activation
from shadercache.graph.element_types import dtype_of
from shadercache.graph.quantised import Encoding
from shadercache.planner.elements import ALL_TYPES, computed_as
from shadercache.planner.encoding import Layout
from shadercache.planner.launches.indexed import take_packed
from shadercache.planner.launches.matrix import packed_panels
from shadercache.planner.operators.convolution import conv
from shadercache.planner.operators.matmul import product, product_programs
from shadercache.planner.operators.registry import Use, operator
from shadercache.planner.tensor import Tensor, empty
from shadercache.programs import Kernel, Program
from shadercache.programs.kernels.movement import GATHER
from shadercache.programs.kernels.packed import LOOKUP, PRODUCTS
from shadercache.uniforms.strides import Shape


def _programs(use: Use) -> Iterator[Program]:
    variants = PRODUCTS.get(use.node.attributes["encoding"].element, {})
    return (variants.get(program.kernel, program) for program in product_programs(use))


@operator("PackedMatMul", _programs, one_type=False)
def packed_matmul(
    a: Tensor,
    words: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    encoding: Encoding,
    packed_from: Shape,
    scale: float = 1.0,
    activation: Activation = NO_ACTIVATION,
) -> Tensor:
    layout = Layout(encoding, packed_from[::-1])
    b, unpacking = packed_panels(words, layout), layout if encoding.element in PRODUCTS else None
    return product(a, b, bias, residual, scale, activation, packed_from, unpacking)


@operator("PackedConv", _programs, one_type=False)
def packed_conv(
    x: Tensor,
    words: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    encoding: Encoding,
    packed_from: Shape,
    **attributes: object,
) -> Tensor:
    """The Conv that this replaces has had its attributes checked."""
    given: dict[str, Any] = attributes
    (filters, channels, *taps), groups = packed_from, given.get("group", 1)
    layout = Layout(encoding, (groups, filters // groups, *taps, channels), len(taps))
    weights = packed_panels(words, layout)
    return conv(x, weights, bias, residual, packed_from=packed_from, layout=layout, **given)


def _lookup_programs(use: Use) -> Kernel:
    encoding = use.node.attributes.get("encoding")
    return GATHER if encoding and encoding.element == "float32" else LOOKUP


def _looked_up(use: Use) -> list[np.dtype[Any]]:
    return [dtype_of(use.node.attributes["to"], f"the result of the {use.node}")]


@operator("Lookup", _lookup_programs, types=ALL_TYPES, one_type=False, results=_looked_up)
def lookup(
    words: Tensor,
    indices: Tensor,
    *,
    to: int,
    encoding: Encoding | None = None,
    packed_from: Shape = (),
    zeros_outside: int = 0,
) -> Tensor:
    """A Gather of a matrix's rows. With `zeros_outside`, an index may be out of range."""
    if not encoding:
        raise ValueError("its table is not packed")
    dtype = computed_as(dtype_of(to, "the result"))
    y = empty(words.tape, dtype, (*indices.shape, packed_from[1]), row_axes=1)
    return take_packed(y, words, Layout(encoding, packed_from), indices, bool(zeros_outside))
