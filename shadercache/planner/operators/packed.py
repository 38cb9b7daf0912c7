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
from shadercache.planner.operators.matmul import product, product_programs
from shadercache.planner.operators.registry import Use, operator
from shadercache.planner.tensor import Tensor, empty
from shadercache.programs import Program
from shadercache.programs.kernels.packed import LOOKUP, PRODUCTS
from shadercache.uniforms.strides import Shape


def _programs(use: Use) -> Iterator[Program]:
    variants = PRODUCTS[use.node.attributes["encoding"].element]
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
    return product(a, words, bias, residual, scale, activation, packed_from, layout)


def _looked_up(use: Use) -> list[np.dtype[Any]]:
    return [dtype_of(use.node.attributes["to"], f"the result of the {use.node}")]


@operator("Lookup", LOOKUP, types=ALL_TYPES, one_type=False, results=_looked_up)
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
    assert encoding, "only a table that will be packed is given to a Lookup"
    dtype = computed_as(dtype_of(to, "the result"))
    y = empty(words.tape, dtype, (*indices.shape, packed_from[1]), row_axes=1)
    return take_packed(y, words, Layout(encoding, packed_from), indices, bool(zeros_outside))
