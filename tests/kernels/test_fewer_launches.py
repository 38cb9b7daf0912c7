"""Each fusion saves launches, and gives ONNX Runtime's answer whether it is on or off."""

import math
from functools import partial
from unittest import mock

import numpy as np
import pytest

import shadercache as sc
from shadercache.planner import preparing
from tests.operators.building import Input, build, call, onnx_type, op, typed_model
from tests.operators.comparing import assert_close, assert_matches, onnx_runtime
from tests.operators.drawing import drawn
from tests.operators.packed import assert_agrees, dequantised, model_of, n_bits

PASSES = ("find_aliases", "rewrite_patterns", "_fused")
SPECIAL = (math.nan, math.inf, -math.inf, 0.0)

briefly_drawn = partial(drawn, examples=8)


def assert_same_on_and_off(backend, *results):
    model, feeds = build(*dict.fromkeys(results))
    expected = onnx_runtime(model, feeds)
    for output, array in zip(model.graph.output, expected, strict=True):
        output.type.tensor_type.elem_type = onnx_type(array.dtype)

    def check():
        with sc.load(model, backend=backend, workers=0) as loaded:
            for actual, wanted in zip(loaded.run(feeds).values(), expected, strict=True):
                assert_close(actual, wanted)

    check()
    model.doc_string = "Another digest, so that the prepared graph does not come from the cache."
    with mock.patch.multiple(preparing, **dict.fromkeys(PASSES, lambda graph, *_, **__: graph)):
        check()


def launches_of(*results):
    """Return each launch's program, and the operators of the nodes that it stands for."""
    with sc.load(typed_model(*results), workers=0) as model:
        return [(x.program, x.ops) for x in model.profile(build(*results)[1]).kernels]


def ones(*shape):
    return Input(np.ones(shape, np.float32))


def awkward(draw, shape):
    """A tensor in any layout, which may hold a NaN, an infinity or a zero."""
    array = draw.array(shape)
    if array.size and draw.flag():
        array.flat[draw.integer(0, array.size - 1)] = draw.choice(*SPECIAL)
    return draw.computed(array)


def some_of(draw, result, *intermediates):
    """The result, and perhaps an intermediate value, as an output or with another reader."""
    other = draw.choice(*intermediates)
    return draw.choice([result], [result, other], [result, op.Neg(other)])


def rows(draw):
    """The axes before a row, which may be empty."""
    return draw.choice(draw.shape(0, 2), draw.shape(1, 2), (2, 0))


@briefly_drawn
def test_constant_indices_pick_what_they_gather(backend, draw):
    shape = draw.shape(1, 3)
    axis = draw.axis(len(shape))
    extent = shape[axis]
    first = draw.integer(-extent, extent - 1)
    line = np.arange(first, draw.choice(extent, 0, -extent - 1), draw.choice(1, 2, -1))
    indices = draw.choice(np.int64(first), line, line[None], line[: len(line) & ~1].reshape(-1, 2))
    picked = op.Gather(awkward(draw, shape), indices, axis=axis)
    assert_same_on_and_off(backend, draw.choice(picked, op.Add(picked, 1.0)))


def test_a_constant_index_takes_no_launch_and_is_still_checked():
    assert [name for name, _ in launches_of(op.Relu(op.Gather(ones(3, 8), -2)))] == ["arithmetic"]
    with pytest.raises(sc.InputError, match=r"Gather node .* outside the range -3 to 2"):
        launches_of(op.Gather(ones(3, 8), [1, 2, 3]))


@briefly_drawn
def test_two_parts_of_any_layout_join(backend, draw):
    shape, dtype = list(draw.shape(1)), draw.choice("float32", "int64", "bool")
    axis, parts = draw.axis(len(shape)), []
    for _ in range(2):
        shape[axis] = draw.choice(1, 7, 2, 0)
        parts.append(draw.tensor(shape, dtype))
    assert_matches(backend, op.Concat(*parts, axis=axis), op.Concat(*parts[:1] * 2, axis=axis))


def test_two_parts_join_in_one_launch_on_hardware(device_class):
    launches = launches_of(op.Concat(ones(2, 9, 4), ones(2, 1, 4), axis=1))
    assert len(launches) == (1 if device_class == "hardware" else 2)


def rms_norm(x, scale, spelling, square=lambda x: op.Pow(x, 2.0)):
    mean = op.Add(op.ReduceMean(square(x), [-1]), 1e-3)
    root = op.Sqrt(mean)
    inverses = (op.Div(1.0, root), op.Reciprocal(root), op.Pow(mean, -0.5))
    unit = [*(op.Mul(x, inverse) for inverse in inverses), op.Div(x, root)][spelling]
    return op.Mul(scale, op.Cast(unit, to=1)), unit, mean


@briefly_drawn
def test_rms_norm_as_exporters_write_it(backend, draw):
    shape = (*rows(draw), draw.size())
    scale = draw.operand(draw.choice(shape[-1:], draw.broadcastable(shape), (2, *shape)))
    square = draw.choice(lambda x: op.Pow(x, 2.0), lambda x: op.Mul(x, x))
    values = rms_norm(awkward(draw, shape), scale, draw.integer(0, 3), square)
    assert_same_on_and_off(backend, *some_of(draw, *values))


@pytest.mark.parametrize("spelling", range(4))
def test_rms_norm_is_one_launch_that_names_its_nodes(spelling):
    ((program, ops),) = launches_of(rms_norm(ones(3, 8), np.ones(8, np.float32), spelling)[0])
    assert program == "layer_norm"
    assert {"Pow", "ReduceMean", "Add", "Mul"} <= set(ops)


@pytest.mark.parametrize("cube", [lambda x: op.Pow(x, 3.0), lambda x: op.Mul(op.Mul(x, x), x)])
def test_gelu_by_tanh_is_one_launch(backend, cube):
    x = Input(np.float32([*np.linspace(-9, 9, 37), *SPECIAL]))
    curve = op.Tanh(op.Mul(op.Add(x, op.Mul(0.044715, cube(x))), math.sqrt(2 / math.pi)))
    y = op.Mul(op.Mul(x, 0.5), op.Add(curve, 1.0))
    assert_same_on_and_off(backend, y)
    assert len(launches_of(y)) == 1


def rotary(x, cosines, sines, low, high, axis=-1):
    turned = op.Concat(op.Neg(high), low, axis=axis)
    return op.Add(op.Mul(x, cosines), op.Mul(sines, turned)), turned, high


@briefly_drawn
def test_a_rotary_embedding_and_what_only_looks_like_one(backend, draw):
    half = draw.size()
    shape = (*rows(draw), 2 * half + draw.choice(0, 0, 0, 1))
    x, cut = awkward(draw, shape), draw.choice(half, half, 1)
    parts = draw.choice(
        [op.Slice(x, [0], [cut], [-1]), op.Slice(x, [cut], [999], [-1])],
        op.Split(x, [cut, shape[-1] - cut], axis=-1, outputs=2),
    )[:: draw.choice(1, 1, -1)]
    angles = [draw.choice(shape[-2:], draw.broadcastable(shape), (2, *shape)) for _ in range(2)]
    assert_same_on_and_off(backend, *some_of(draw, *rotary(x, *map(draw.operand, angles), *parts)))


def test_a_rotary_embedding_is_one_launch():
    x = ones(2, 3, 8)
    y, *_ = rotary(x, ones(3, 8), ones(3, 8), *op.Split(x, axis=2, num_outputs=2, outputs=2), 2)
    assert launches_of(y) == [("rotary", ("Mul", "Neg", "Concat", "Mul", "Add"))]


def dense(draw, x, depth, width):
    y = op.MatMul(x, draw.array([depth, width]) / 4)
    return op.Add(y, draw.array([width])) if draw.flag() else y


@briefly_drawn
def test_sibling_layers_and_a_gated_activation(backend, draw):
    depth, width = draw.size(), draw.choice(4, 16, 20, 5)
    x = awkward(draw, (*rows(draw), depth))
    gate, up, other = (dense(draw, x, depth, n) for n in (width, width, draw.choice(8, 3)))
    activated = draw.choice(op.Mul(gate, op.Sigmoid(gate)), op.Relu(gate))
    gated = op.Mul(*[activated, up][:: draw.choice(1, -1)])
    assert_same_on_and_off(backend, op.Neg(other), *some_of(draw, gated, gate, up, activated))


def weights(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def test_siblings_are_one_product_on_hardware_unless_they_share_a_weight(device_class):
    x = ones(3, 8)

    def gated(up):
        return op.Mul(op.Relu(op.MatMul(x, weights(0, 8, 16))), op.MatMul(x, up))

    merged = [("MatMul", "MatMul"), ("Relu", "Mul")]
    separate = [("MatMul", "Relu"), ("MatMul",), ("Mul",)]
    found = [ops for _, ops in launches_of(gated(weights(1, 8, 16)))]
    assert found == (merged if device_class == "hardware" else separate)
    assert len(launches_of(gated(weights(0, 8, 16)))) == 3


def test_quantised_siblings_merge_and_stay_packed(backend, device_class):
    x = Input(weights(0, 3, 80))
    layers = [n_bits(80, 32, 4, 32, "u1", weights(1, 32))(x), n_bits(80, 20, 4, 32)(x)]
    layers += [
        op.MatMul(x, dequantised("int4", (80, n), axis)) for n, axis in ((16, 1), (24, None))
    ]
    results = [op.Neg(y) for y in layers]
    assert_agrees(backend, *results, packed_as="int4")
    model, feeds = model_of(*results)
    with sc.load(model, backend=backend, workers=0) as loaded:
        products = [x for x in loaded.profile(feeds).kernels if x.program.startswith("matrix")]
    assert len(products) == (2 if device_class == "hardware" else 4)


@briefly_drawn
def test_a_sum_before_a_norm(backend, draw):
    shape = (*rows(draw), draw.choice(8, 64, 132, 5))
    terms = [awkward(draw, shape), draw.operand(draw.choice(shape, draw.broadcastable(shape)))]
    total, scale = op.Add(*terms[:: draw.choice(1, -1)]), draw.array(shape[-1:])
    y = draw.choice(
        op.LayerNormalization(total, scale, draw.array(shape[-1:])), rms_norm(total, scale, 0)[0]
    )
    assert_same_on_and_off(backend, *some_of(draw, y, total))


def test_a_sum_joins_its_norm_on_hardware_even_if_it_is_an_output(device_class):
    total = op.Add(ones(3, 8), ones(8))
    launches = launches_of(op.LayerNormalization(total, weights(0, 8)), total)
    assert len(launches) == (1 if device_class == "hardware" else 2)


@briefly_drawn
def test_a_chain_of_arithmetic_and_activations(backend, draw):
    shape = (*rows(draw), draw.size())
    values = [awkward(draw, shape)]
    others = [draw.operand(draw.broadcastable(shape), low=1) for _ in range(3)]
    for _ in range(draw.choice(3, 2, 12)):
        x, name = values[-1], draw.choice("Mul", "Add", "Sub", "Div", "Max", "Min")
        other = draw.choice(1.5, *others, *[x, values[0]] * (name != "Div"))
        values.append(call(name, *[x, other][:: 1 if name == "Div" else draw.choice(1, -1)]))
        y = values[-1]
        values.append(draw.choice(y, op.LeakyRelu(y, alpha=0.3), op.Clip(y, -1.0, 4.0)))
    assert_same_on_and_off(backend, *some_of(draw, values[-1], *values[1:]))


def test_a_chain_is_one_launch_on_hardware_and_rounds_each_step(backend, device_class):
    a, b = weights(0, 2, 64)
    x = Input(a)
    result = op.Div(op.Add(op.Add(op.Mul(x, Input(b)), Input(-a * b)), x), 41.0)
    assert len(launches_of(result)) == (1 if device_class == "hardware" else 4)
    with sc.load(typed_model(result), backend=backend, workers=0) as model:
        np.testing.assert_array_equal(model.run(build(result)[1])["y0"], a / np.float32(41))


@briefly_drawn
def test_squeeze_and_excite(backend, draw):
    rank, channels = draw.choice(2, 1), draw.size()
    size = draw.choice([5, 3], [1, 1], [70, 41])[:rank]
    images = draw.choice(2, 1, 0)
    squeezed = awkward(draw, (images, channels, *size))
    gate = mean = draw.choice(
        op.GlobalAveragePool(squeezed), op.ReduceMean(squeezed, [-1, 2][:rank])
    )
    width = channels
    for last in draw.choice([0, 1], [1]):
        filters = draw.choice(channels, channels, 1) if last else draw.size()
        layer = [draw.array([filters, width, *[1] * rank]), draw.array([filters])]
        gate, width = op.Conv(gate, *layer[: draw.choice(2, 1)]), filters
        gate = op.HardSigmoid(gate) if last else op.LeakyRelu(gate)
    shape = (images, channels, *size[::-1])
    x = draw.choice(squeezed, draw.tensor(shape), draw.tensor(draw.broadcastable(shape)))
    y = scaled = op.Mul(x, gate)
    if draw.flag():
        y = op.Add(draw.choice(x, draw.tensor([channels, *[1] * rank])), scaled)
    assert_same_on_and_off(backend, *draw.choice([y], some_of(draw, y, mean, gate, scaled)))


def test_squeeze_and_excite_is_one_launch_on_hardware(device_class):
    x = op.Conv(ones(1, 4, 6, 6), weights(0, 8, 4, 1, 1))
    gate = op.Relu(op.Conv(op.GlobalAveragePool(x), weights(1, 3, 8, 1, 1)))
    gate = op.Sigmoid(op.Conv(gate, weights(2, 8, 3, 1, 1)))
    nodes = ("GlobalAveragePool", "Conv", "Relu", "Conv", "Sigmoid", "Mul", "Add")
    launches = launches_of(op.Add(op.Mul(x, gate), x))
    assert (("excite", nodes) in launches) == (device_class == "hardware")
