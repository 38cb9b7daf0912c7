"""Matrix products."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from shadercache.graph import Node
from shadercache.graph.activations import NO_ACTIVATION, Activation
from shadercache.graph.limits import LARGEST_PIECE
from shadercache.planner.encoding import PANEL, Layout
from shadercache.planner.launches.elementwise import apply, scalar
from shadercache.planner.launches.epilogue import Epilogue, residual_for
from shadercache.planner.launches.matrix import multiply, panels, slabs_of
from shadercache.planner.launches.window import Window
from shadercache.planner.operators.registry import Packing, Use, operator
from shadercache.planner.tensor import Tensor, broadcast_shapes
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import ARITHMETIC
from shadercache.programs.kernels.windows import MATRIX
from shadercache.uniforms.strides import Shape, round_up


def product_programs(use: Use) -> Iterator[Program]:
    yield from MATRIX
    if use.node.input(3):
        yield from ARITHMETIC


def with_residual(
    shape: Shape,
    residual: Tensor | None,
    activation: Activation,
    compute: Callable[[Tensor | None, Activation], Tensor],
) -> Tensor:
    """A fused Add may turn out to broadcast the product itself. Then it runs on its own."""
    if residual is None or broadcast_shapes(shape, residual.shape) == shape:
        return compute(residual and residual.broadcast(shape), activation)
    return apply("Add", compute(None, NO_ACTIVATION), residual, activation=activation)


def _pack(node: Node, shape: Shape) -> Packing | None:
    # A long, narrow weight would outgrow a binding once padded, so it is padded in slabs.
    if len(shape) < 2 or 0 in shape or math.prod(shape[:-1]) * PANEL > LARGEST_PIECE:
        return None
    packed = replace(node, attributes={**node.attributes, "packed_from": shape})
    return Packing(packed, panels, size_in_panels(*shape))


def size_in_panels(*shape: int) -> int:
    *outer, channels, columns = shape
    return math.prod(outer) * round_up(channels, 4) * round_up(columns, PANEL)


@operator("MatMul", product_programs, pack={1: _pack})
def matmul(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    scale: float = 1.0,
    activation: Activation = NO_ACTIVATION,
    packed_from: Shape | None = None,
) -> Tensor:
    return product(a, b, bias, residual, scale, activation, packed_from)


def product(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    scale: float,
    activation: Activation,
    packed_from: Shape | None,
    layout: Layout | None = None,
) -> Tensor:
    b_shape = packed_from or b.shape
    if not (a.shape and b_shape) or a.shape[-1] != b_shape[-2:][0]:
        raise ValueError(f"the shapes {a.shape} and {b_shape} cannot be multiplied")
    batch = broadcast_shapes(a.shape[:-2], b_shape[:-2])
    shape = batch + a.shape[-2:-1] + b_shape[-2:][1:]
    depth, columns = a.shape[-1], math.prod(b_shape[-2:][1:])
    if len(b_shape) <= 2:
        batch, x = (), a.reshape((math.prod(a.shape[:-1]), depth))
    else:
        x = a.reshape((1, depth)) if a.ndim == 1 else a
    rows = x.shape[-2]
    if not depth:
        x, b = scalar(a, 0).broadcast((rows, 1)), scalar(a, 0).broadcast((1, columns))
    x = x.in_rows().broadcast(batch + x.shape[-2:])
    slabs = [(x, b)] if packed_from else slabs_of(x, b.reshape((depth, 1)) if b.ndim == 1 else b)

    def compute(residual: Tensor | None, activation: Activation) -> Tensor:
        y = x.new((*batch, rows, columns), row_axes=1)
        epilogue = _epilogue(y, bias, residual and residual.reshape(y.shape), activation)
        for (left, right), target, finish in epilogue.chain(slabs, y):
            weights = right if packed_from else panels(right)
            weights = weights.broadcast(batch + weights.shape[-3:])
            multiply(target, left, weights, Window(), finish, scale, layout)
        return y.reshape(shape)

    return with_residual(shape, residual, activation, compute)


def _epilogue(
    y: Tensor, bias: Tensor | None, residual: Tensor | None, activation: Activation
) -> Epilogue:
    """A residual whose rows are all alike, such as attention's mask, is added as a bias."""
    if residual and not bias and y.shape[-2] > 1 and not residual.strides[-2]:
        row = residual.narrow(-2, 0, 1).reshape((*y.shape[:-2], y.shape[-1]))
        return Epilogue(row.in_rows(), None, activation)
    return Epilogue(bias, residual_for(y, residual) if residual else None, activation)


@operator("Gemm", [*MATRIX, *ARITHMETIC])
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,  # noqa: N803
    transB: int = 0,  # noqa: N803
) -> Tensor:
    if b.ndim != 2:
        raise ValueError(f"its second operand, of shape {b.shape}, is not a matrix")
    a = a.move_axis(-1, -2) if transA and a.ndim > 1 else a
    y = matmul(a, b.move_axis(-1, -2) if transB else b, scale=alpha)
    if not (c and beta):
        return y
    return apply("Add", y, (c if beta == 1 else apply("Mul", c, beta)).broadcast(y.shape))
