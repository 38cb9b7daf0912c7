"""Microsoft's compiler has optimisations of its own, so each variant of a kernel runs on it too."""

from functools import partial

import numpy as np

from tests.kernels.attention_models import contrib
from tests.operators.building import Input, op
from tests.operators.packed import block_table, dequantised, model_of, n_bits, normal, short_floats
from tests.platforms.machine import Machine
from tests.platforms.wine import windows_path

# Rows, depth and columns that choose each tile, and then each kernel's sum in parts.
PRODUCTS = [(500, 37, 510), (130, 37, 300), (21, 99, 19), (3, 301, 70)]
PRODUCTS += [(70, 2101, 70), (9, 2101, 20), (1, 17_000, 5)]


def attention(drawn, tokens, past):
    """With a long past, workgroups share the keys."""
    new = [drawn(1, tokens, heads * 32) for heads in (4, 2, 2)]
    held = [drawn(1, 2, past, 32) for _ in "kv"]
    total = np.array(past + tokens, np.int32)
    lengths = Input(total[None] - 1), Input(total)
    angles = np.linspace(0, 6, total * 16, dtype=np.float32).reshape(total, 16)
    operands = (*new, *held, *lengths, np.cos(angles), np.sin(angles))
    return contrib.GroupQueryAttention(
        *operands, num_heads=4, kv_num_heads=2, do_rotary=1, outputs=3
    )


def test_every_tile_and_fused_kernel_is_right_on_direct3d(windows_python, tmp_path):
    random = np.random.default_rng(0)

    def drawn(*shape):
        return Input(random.uniform(-1, 1, shape).astype(np.float32))

    x = drawn(9, 700)
    packed = [n_bits(2101, 70, bits, 32, "u1") for bits in (4, 8)] + [
        partial(lambda weights, x: op.MatMul(x, weights), short_floats(kind, 2101, 70))
        for kind in ("float16", "bfloat16")
    ]
    model, inputs = model_of(
        *(
            op.MatMul(drawn(rows, depth), drawn(depth, columns))
            for rows, depth, columns in PRODUCTS
        ),
        *(product(drawn(rows, 2101)) for product in packed for rows in (1, 9, 70)),
        op.MatMul(drawn(500, 37), dequantised("int4", (37, 510), 0, 16)),
        op.Gather(short_floats("float16", 3000, 200), Input(np.array([5, -1]))),
        block_table("uint8", (37, 72), 4, zeros=True)(Input(np.array([5, -1, 40]))),
        op.ReduceMean(x, [0]),
        op.Softmax(x),
        op.LayerNormalization(x, np.ones(700, np.float32)),
        op.Sqrt(op.Abs(op.Div(x, op.Add(drawn(9, 700), 2.0)))),
        *attention(drawn, 70, 0),
        *attention(drawn, 1, 400),
        op.LSTM(drawn(30, 2, 5), normal(1, 80, 5), normal(1, 80, 20) / 4, hidden_size=20),
        op.Concat(x, drawn(2, 700), axis=0),
        op.Mul(op.Mul(op.Sigmoid(x), x), drawn(9, 700)),
    )
    python, variables = windows_python
    choice = {"SHADERCACHE_BACKEND": "wgpu", "SHADERCACHE_DEVICE": "hardware"}
    machine = Machine(tmp_path, variables | choice, python, windows_path)
    machine.set_model(model, inputs)

    assert machine.start().driver.startswith("D3D12")
    assert machine.mismatches() == []
