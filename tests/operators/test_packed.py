"""What preparing a model does with weights of 16, 8 and 4 bits, and what it refuses."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

import shadercache as sc
from shadercache.graph import splitting
from shadercache.graph.reading import read_model
from shadercache.planner import packing
from shadercache.planner.preparing import prepare
from tests.operators.building import Input, op
from tests.operators.comparing import assert_close, assert_matches, onnx_reference, onnx_runtime
from tests.operators.packed import (
    assert_agrees,
    block_table,
    dequantised,
    device_bytes,
    levels,
    model_of,
    n_bits,
    normal,
    short_floats,
)

TOKENS = Input(np.array([[5, 0, -1, 17, 99]]))


def tied(table):
    hidden = op.Tanh(op.Gather(table, TOKENS))
    return op.Relu(op.Add(op.MatMul(hidden, op.Transpose(table)), 0.5))


TIED = {
    "float32": lambda: tied(normal(1001, 160)),
    "float16": lambda: tied(short_floats("float16", 4001, 160)),
    "int8": lambda: tied(dequantised("int8", (1001, 160), None)),
    "int4": lambda: tied(dequantised("int4", (1001, 160), 1, 32)),
    "blocks": lambda: n_bits(160, 1001, 4, 16, "u1")(
        block_table("uint8", (1001, 160), 4, zeros=True)(TOKENS)
    ),
}


@pytest.mark.parametrize("kind", TIED)
@pytest.mark.parametrize("largest", [splitting.LARGEST_PIECE, 20_000])
def test_a_tied_table_is_stored_once_whole_or_in_pieces(backend, monkeypatch, kind, largest):
    monkeypatch.setattr(splitting, "LARGEST_PIECE", largest * (8 if "float" in kind else 1))
    result = TIED[kind]()
    assert_agrees(backend, result)
    model, _ = model_of(result)
    stored = {each.raw_data for each in model.graph.initializer}
    assert device_bytes(model) < 1.2 * sum(map(len, stored))


def test_a_tied_table_of_float32_needs_no_other_program():
    table = normal(1001, 160)
    apart = op.MatMul(op.Gather(table, TOKENS), table.T + 1)
    together = op.MatMul(op.Gather(table, TOKENS), op.Transpose(table))
    one, other = (prepare(read_model(model_of(x)[0])).programs for x in (apart, together))
    assert one == other


@pytest.mark.parametrize("kind", ["int8", "uint4"])
def test_levels_that_products_share_under_other_scales_are_stored_once(backend, kind):
    shared, x = levels(kind, 4096, 70), Input(normal(3, 4096))
    factors = [((), {}), ((70,), {"axis": 1}), ((2, 70), {"axis": 0, "block_size": 2048})] * 7
    results = []
    for n, (shape, how) in enumerate(factors, 1):
        scales, zeros = normal(n, *shape)[0, ...], levels(kind, n, *shape)[0, ...]
        results.append(op.MatMul(x, op.DequantizeLinear(shared, scales, zeros, **how)))
    assert_agrees(backend, *results, packed_as=kind.removeprefix("u"))
    assert device_bytes(model_of(*results)[0]) < 1.3 * shared.size * int(kind[-1]) / 8


def test_the_scales_of_shared_levels_never_outgrow_a_binding(backend, monkeypatch):
    monkeypatch.setattr(packing, "LARGEST_PIECE", 1200)
    shared, x = levels("int8", 64, 64), Input(normal(3, 64))
    results = [op.MatMul(x, op.DequantizeLinear(shared, np.float32(n))) for n in range(1, 6)]
    assert_agrees(backend, *results, packed_as="int8")
    stored = prepare(read_model(model_of(*results)[0])).weights()
    assert sorted(words.size for _, words in stored) == [1024 + 64, 1024 + 128, 1024 + 128]


def test_float32_is_not_packed_even_where_it_could_be():
    model, _ = model_of(op.MatMul(Input(normal(1, 800)), normal(800, 800).round()))
    assert device_bytes(model) == 4 * 800 * 800


def test_packed_weights_do_not_keep_the_models_file_in_memory():
    product = n_bits(256, 4096, 4, 32, bias=normal(4096))
    graph = read_model(model_of(product(Input(normal(1, 256))))[0])
    packed = prepare(graph).packed().constants.values()
    assert not any(np.may_share_memory(x, y) for x in graph.constants.values() for y in packed)


def test_a_large_quantised_product_is_cut_by_columns(backend, monkeypatch):
    monkeypatch.setattr(splitting, "LARGEST_PIECE", 1000)
    product = n_bits(100, 150, 4, 32, "u1", bias=normal(150))
    assert_agrees(backend, op.Relu(product(Input(normal(2, 100)))), packed_as="int4")


@pytest.mark.parametrize("tool", ["float16", "dynamic"])
def test_what_onnx_runtimes_tools_write_stays_as_small(backend, tmp_path, tool):
    hidden = op.Gather(normal(2000, 128), TOKENS)
    model, feeds = model_of(op.Add(op.MatMul(hidden, normal(128, 3000)), normal(3000)))
    if tool == "float16":
        model = convert_float_to_float16(model, keep_io_types=True)
    else:
        quantization.quantize_dynamic(model, tmp_path / "model.onnx")
        model = onnx.load(tmp_path / "model.onnx")
    assert device_bytes(model) < 1.2 * model.ByteSize()
    (expected,) = onnx_runtime(model, feeds)
    with sc.load(model, backend=backend, workers=0) as loaded:
        assert_close(loaded.run(feeds)["y0"].astype("f2"), expected.astype("f2"))


def test_gelu_is_found_although_float16_has_rounded_its_constants(backend):
    hidden = op.MatMul(Input(normal(3, 40)), normal(40, 24))
    gelu = op.Mul(op.Mul(hidden, op.Add(op.Erf(op.Div(hidden, 2**0.5)), 1.0)), 0.5)
    model, feeds = model_of(gelu)
    model = convert_float_to_float16(model, keep_io_types=True)
    assert "Erf" not in {step.node.op for step in prepare(read_model(model)).steps}
    (expected,) = onnx_runtime(model, feeds)
    with sc.load(model, backend=backend, workers=0) as loaded:
        assert_close(loaded.run(feeds)["y0"].astype("f2"), expected.astype("f2"))


def test_weights_that_no_kernel_reads_packed_are_widened(backend):
    x, weights = Input(normal(3, 48)), dequantised("int4", (48, 40), 0, 16)
    results = [op.MatMul(x, weights), op.Add(weights, Input(normal(40)))]
    results += [op.MatMul(x, dequantised("uint4", (48, 40), *how)) for how in [(0, 12), (1, 16)]]
    results += [op.MatMul(normal(2, 48), weights), op.Gather(op.Transpose(weights), [1, 2])]
    assert_agrees(backend, *results)


def test_block_quantised_tables_of_any_rank_and_axes(backend):
    indices = Input(np.array([[0, 2, -3], [3, -4, -1]], np.int32))
    results = [
        block_table("int4", (40, 3), 4, True, gather_axis=1, quantize_axis=0)(indices),
        block_table("uint4", (2, 3, 35), 4, False, gather_axis=1)(indices),
        block_table("uint8", (3, 2, 48), 4, True)(indices),
        block_table("int4", (3, 20, 5), 4, False, quantize_axis=1)(indices),
    ]
    assert_agrees(backend, *results)


GGUF = {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36, "iq4_nl": 18}


def gguf(name, content, *shape):
    return op.DequantizePacked(content, format=f"gguf:{name}", shape=shape, output_dtype=1)


def test_gguf_blocks_as_weights_and_as_inputs(backend):
    results, x = [], Input(normal(2, 256))
    for name, size in {**GGUF, "mxfp4": 17, "q4_k": 144}.items():
        blocks = levels("uint8", 3 * 256 // (256 if name == "q4_k" else 32), size)
        blocks[:, :4] = blocks[:, :4] % 4 + (124 if name == "mxfp4" else 56)  # finite scales
        results.append(op.Gemm(x, gguf(name, blocks.ravel(), 3, 256), transB=1))
        results += [gguf(name, Input(blocks.ravel()), 3, 256)] * (name != "q4_k")
    assert_matches(backend, *results, opset=29, reference=onnx_reference)


def changed(result, position=None, operand=None, **attributes):
    call = result.call
    call.attributes |= attributes
    call.operands = [operand if at == position else x for at, x in enumerate(call.operands)]
    return result


def product(**changes):
    return changed(n_bits(64, 20, 4, 32, "u1")(Input(normal(1, 64))), **changes)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (product(K=65), r"weights have the shape \(20, 2, 16\), but its sizes need \(20, 3, 16\)"),
        (product(N=21), "weights have the shape"),
        (product(bits=8), "weights have the shape"),
        (product(block_size=24), "not a power of two"),
        (product(position=2, operand=normal(41)), "scales have the shape"),
        (product(position=3, operand=levels("uint8", 20, 2)), "zero points have the shape"),
        (product(position=5, operand=normal(21)), "bias has the shape"),
        (changed(block_table("int4", (4, 64), 4, False)(TOKENS), block_size=32), "scales have"),
        (gguf("q4_0", levels("uint8", 35), 2, 32), "35 bytes are not gguf:q4_0"),
        (gguf("q6_k", levels("uint8", 209), 1, 256), "210 bytes"),
    ],
)
def test_weights_whose_size_contradicts_their_attributes_are_malformed(result, words):
    with pytest.raises(sc.ModelError, match=f"is malformed: .*{words}"):
        prepare(read_model(model_of(result)[0]))


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (product(bits=3), "MatMulNBits with bits=3"),
        (product(position=2, operand=Input(normal(20, 2))), "scales that are not constant"),
        (product(position=4, operand=np.arange(64, dtype="i4") % 2), "g_idx"),
        (op.QuantizeLinear(Input(normal(1)), [1.0], levels("int4", 1)), "Linear with int4 data"),
    ],
)
def test_what_is_not_supported_is_named(result, words):
    with pytest.raises(sc.UnsupportedModelError, match=words):
        prepare(read_model(model_of(result)[0]))
