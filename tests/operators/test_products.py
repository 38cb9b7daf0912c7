"""Matrix products."""

import numpy as np

from tests.operators.building import op
from tests.operators.comparing import assert_matches
from tests.operators.drawing import drawn


@drawn
def test_matmul_broadcasts_its_batches(backend, draw):
    batch = draw.integers(draw.integer(0, 3), 1, 3)
    rows, depth, columns = draw.size(), draw.size(), draw.size()
    a = draw.tensor([*draw.broadcastable(batch), rows, depth])
    b = draw.operand([*draw.broadcastable(batch), depth, columns])
    assert_matches(backend, op.MatMul(a, b))


@drawn
def test_matmul_takes_a_vector_on_either_side(backend, draw):
    batch, depth, other = draw.integers(draw.integer(0, 2), 1, 3), draw.size(), draw.size()
    a, b = draw.choice(
        ([depth], [*batch, depth, other]), ([*batch, other, depth], [depth]), ([depth], [depth])
    )
    assert_matches(backend, op.MatMul(draw.operand(a), draw.operand(b)))


@drawn
def test_gemm_transposes_scales_and_adds(backend, draw):
    rows, depth, columns = draw.size(), draw.size(), draw.size()
    flip_a, flip_b = draw.flag(), draw.flag()
    a = draw.tensor([depth, rows] if flip_a else [rows, depth])
    b = draw.operand([columns, depth] if flip_b else [depth, columns])
    c = [draw.operand(draw.broadcastable([rows, columns]))] if draw.flag() else []
    alpha, beta = draw.choice(1.0, -0.5), draw.choice(1.0, 0.0, 2.5)
    y = op.Gemm(a, b, *c, transA=flip_a, transB=flip_b, alpha=alpha, beta=beta)
    assert_matches(backend, y)


@drawn
def test_einsum_sums_broadcasts_and_takes_diagonals(backend, draw):
    sizes = dict(zip("abcde", draw.integers(5, 1, 6), strict=True))
    terms = [
        "".join(draw.choice(*sizes) for _ in range(draw.integer(1, 3)))
        for _ in range(draw.integer(1, 3))
    ]
    labels, batch = sorted(set("".join(terms))), draw.integers(draw.integer(0, 2), 1, 3)
    kept = "".join(labels[n] for n in draw.order(len(labels))[: draw.integer(0, len(labels))])
    equation = ",".join(f"...{term}" for term in terms) + draw.choice(f"->...{kept}", "")
    arrays = [draw.array([*draw.broadcastable(batch), *map(sizes.get, term)]) for term in terms]
    y = op.Einsum(*map(draw.computed, arrays), equation=equation)
    assert_matches(backend, y, reference=[np.einsum(equation, *arrays)])
