"""Broadcasting, integers and casts."""

import numpy as np

from tests.operators.building import Input, call, onnx_type, op
from tests.operators.comparing import assert_matches, onnx_reference
from tests.operators.drawing import drawn

INTEGERS = ("int64", "int32", "int16", "int8", "uint32", "uint16", "uint8")


def draw_pair(draw):
    shape = draw.shape(0, 5)
    return draw.broadcastable(shape), draw.broadcastable(shape)


def limits(dtype):
    """The range that the device holds exactly."""
    info = np.iinfo("int32" if dtype == "int64" else dtype)
    return info.min, info.max


@drawn
def test_float_arithmetic_broadcasts_both_ways(backend, draw):
    first, second = draw_pair(draw)
    a, b = draw.operand(first), draw.operand(second, low=0.5)
    results = [call(name, a, b) for name in ("Add", "Sub", "Mul", "Div", "Max", "Min")]
    assert_matches(backend, *results, op.Pow(b, a))


@drawn
def test_max_and_min_take_any_number_of_operands(backend, draw):
    shape = draw.shape()
    operands = [draw.operand(draw.broadcastable(shape)) for _ in range(draw.integer(1, 5))]
    assert_matches(backend, op.Max(*operands), op.Min(*operands))


@drawn
def test_narrow_integers_wrap_within_their_own_bits(backend, draw):
    (first, second), dtype = draw_pair(draw), draw.choice(*INTEGERS[1:])
    a, b = (draw.operand(shape, dtype, *limits(dtype)) for shape in (first, second))
    results = [call(name, a, b) for name in ("Add", "Sub", "Mul", "Max", "Min")]
    # Whatever follows must see the wrapped value too.
    assert_matches(backend, *results, op.Max(op.Mul(a, b), b), reference=onnx_reference)


@drawn
def test_int64_arithmetic_is_exact(backend, draw):
    a, b = (draw.operand(shape, "int64", -40_000, 40_000) for shape in draw_pair(draw))
    assert_matches(backend, *(call(name, a, b) for name in ("Add", "Sub", "Mul", "Max", "Min")))


@drawn
def test_integer_division_rounds_towards_zero(backend, draw):
    (first, second), dtype = draw_pair(draw), draw.choice(*INTEGERS)
    low, high = limits(dtype)
    divisors = [n for n in (1, 2, 3, 7, -2, -7, low, high) if low <= n <= high and n]
    a, b = draw.operand(first, dtype, low, high), draw.among(divisors, second, dtype)
    assert_matches(backend, op.Div(a, draw.choice(draw.computed(b), b)))


@drawn
def test_pow_mixes_integers_and_floats(backend, draw):
    shapes, types = draw_pair(draw), ("float32", "int64", "int32")
    base = draw.among(range(-6, 7), shapes[0], draw.choice(*types))
    exponent = draw.among(range(7), shapes[1], draw.choice(*types))
    assert_matches(backend, op.Pow(draw.computed(base), draw.computed(exponent)))


@drawn
def test_clip_takes_either_bound_or_both(backend, draw):
    dtype = draw.choice("float32", "int64", "int32", "int8")
    bounds = [draw.choice(draw.operand((), dtype, -5, 5), None) for _ in range(2)]
    assert_matches(backend, op.Clip(draw.tensor(draw.shape(), dtype, -9, 9), *bounds))


@drawn
def test_a_cast_between_integers_wraps(backend, draw):
    source, target = draw.choice(*INTEGERS), draw.choice(*INTEGERS[1:], "float32", "bool")
    y = op.Cast(draw.operand(draw.shape(), source, *limits(source)), to=onnx_type(target))
    assert_matches(backend, y, op.Cast(y, to=onnx_type("float32")))


@drawn
def test_a_cast_from_float_drops_the_fraction(backend, draw):
    target = draw.choice(*INTEGERS)
    low, high = limits(target)
    x = draw.operand(draw.shape(), "float32", 0.99 * low, 0.99 * high)
    assert_matches(backend, op.Cast(x, to=onnx_type(target)))


def test_a_cast_from_float_is_exact_at_every_exponent(backend):
    powers = np.float32(2) ** np.arange(-3, 33, dtype=np.float32)
    sizes = np.concatenate([powers, np.nextafter(powers, 0), np.float32([0, 1e-40, 12345.678])])
    signed = np.concatenate([sizes[sizes < 2**31], -sizes[sizes <= 2**31]])
    unsigned = sizes[sizes < 2**32]
    assert_matches(
        backend,
        op.Cast(Input(signed), to=onnx_type("int32")),
        op.Cast(Input(unsigned), to=onnx_type("uint32")),
    )


@drawn
def test_a_cast_through_bool_leaves_zero_or_one(backend, draw):
    x = draw.computed(draw.among([0.0, -0.0, 0.25, -3.0, np.inf, np.nan], draw.shape()))
    truth = op.Cast(x, to=onnx_type("bool"))
    assert_matches(backend, op.Cast(truth, to=onnx_type(draw.choice("float32", *INTEGERS))))


@drawn
def test_both_remainders_of_integers_match_in_sign(backend, draw):
    (first, second), dtype = draw_pair(draw), draw.choice(*INTEGERS)
    low, high = limits(dtype)
    divisors = [n for n in (1, 2, 3, 7, -2, -7, low, high) if low <= n <= high and n]
    a, b = draw.operand(first, dtype, low, high), draw.computed(draw.among(divisors, second, dtype))
    assert_matches(backend, op.Mod(a, b), op.Mod(a, b, fmod=1))


@drawn
def test_integers_compare_and_combine_by_bits_over_their_whole_range(backend, draw):
    dtype = draw.choice(*INTEGERS)
    low, high = limits(dtype)
    values = [low, low + 1, 0, 1, high // 2, high - 1, high]
    a, b = (draw.computed(draw.among(values, shape, dtype)) for shape in draw_pair(draw))
    names = ("Equal", "Less", "GreaterOrEqual", "BitwiseAnd", "BitwiseOr", "BitwiseXor")
    results = [*(call(name, a, b) for name in names), op.Max(op.BitwiseNot(a), b), op.Sign(a)]
    assert_matches(backend, *results, reference=onnx_reference)


@drawn
def test_a_shift_drops_the_bits_that_leave_the_type(backend, draw):
    (first, second), dtype = draw_pair(draw), draw.choice("uint8", "uint16", "uint32")
    x = draw.tensor(first, dtype, *limits(dtype))
    places = draw.operand(second, dtype, 0, np.iinfo(dtype).bits - 1)
    shifts = [op.BitShift(x, places, direction=way) for way in ("LEFT", "RIGHT")]
    assert_matches(backend, *shifts, op.Max(*shifts), reference=onnx_reference)


@drawn
def test_logic_and_where_broadcast_all_their_operands(backend, draw):
    shape, dtype = draw.shape(), draw.choice("float32", "int64", "uint8")
    p, q = (draw.operand(draw.broadcastable(shape), "bool") for _ in range(2))
    a, b = (draw.operand(draw.broadcastable(shape), dtype, 0, 99) for _ in range(2))
    condition = call(draw.choice("And", "Or", "Xor"), op.Not(p), q)
    assert_matches(backend, condition, op.Where(condition, a, b))


def test_a_whole_power_of_an_integer_has_more_digits_than_a_float(backend):
    assert_matches(backend, op.Pow(Input(np.int64([3, 7, 9])), Input(np.float32([19, 11, 0.5]))))
