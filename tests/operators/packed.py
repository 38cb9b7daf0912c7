"""Models with weights of 16, 8 and 4 bits."""

import numpy as np
from onnx import TensorProto, helper

import shadercache as sc
from shadercache.graph.reading import read_model
from shadercache.planner.preparing import prepare
from tests.operators.building import build, onnx_type, op
from tests.operators.comparing import assert_close, onnx_runtime

_MICROSOFT = "com.microsoft"


def normal(*shape):
    """Different for each shape, and the same whichever tests have run before."""
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def typed(array, kind):
    return array.astype(helper.tensor_dtype_to_np_dtype(getattr(TensorProto, kind.upper())))


def levels(kind, *shape):
    count = 2 ** int(kind[-1])
    low = 0 if kind.startswith("u") else -count // 2
    return typed(np.random.default_rng(shape).integers(low, low + count, shape), kind)


def n_bits(depth, columns, bits, block, zeros=None, bias=None):
    """A MatMulNBits, as a function of its input. `zeros` is the type of its zero points."""
    blocks = -(-depth // block)
    points = {
        None: None,
        "u1": levels("uint8", columns, -(-blocks * bits // 8)),
        "f": normal(blocks, columns).T * 2 + 7,
    }
    weights = levels("uint8", columns, blocks * block * bits // 8).reshape(columns, blocks, -1)
    operands = weights, normal(columns, blocks), points[zeros], None, bias
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return lambda x: op.MatMulNBits(x, *operands, **sizes, domain=_MICROSOFT)


def block_table(kind, shape, bits, zeros, gather_axis=0, quantize_axis=-1):
    """A GatherBlockQuantized with blocks of 16, as a function of its indices."""
    blocked = list(shape)
    blocked[quantize_axis] = -(-shape[quantize_axis] // 16)

    def stored(*outer_and_last):
        *outer, last = outer_and_last
        return levels(kind, *outer, -(-last * bits // 8) if kind == "uint8" else last)

    data, factors = stored(*shape), (normal(*blocked), stored(*blocked) if zeros else None)
    attributes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis, "bits": bits}
    return lambda indices: op.GatherBlockQuantized(
        data, indices, *factors, **attributes, block_size=16, domain=_MICROSOFT
    )


def dequantised(kind, shape, axis, block=0):
    factors = [] if axis is None else [shape[axis]]
    if block:
        factors = [-(-n // block) if each == axis else n for each, n in enumerate(shape)]
    scales, zeros = np.asarray(normal(1, *factors)[0]), np.asarray(levels(kind, 1, *factors)[0])
    return op.DequantizeLinear(levels(kind, *shape), scales, zeros, axis=axis, block_size=block)


def symmetric_bytes(*shape):
    """Filters as quantisers write them: the largest weight of each has level 127."""
    weights = normal(*shape).reshape(shape[0], -1)
    scales = abs(weights).max(axis=1) / 127
    rounded = (weights / scales[:, None]).round().astype(np.int8)
    return op.DequantizeLinear(rounded.reshape(shape), scales, axis=0)


def short_floats(kind, *shape):
    return op.Cast(typed(normal(*shape), kind), to=TensorProto.FLOAT)


def model_of(*results):
    """A model whose outputs are float32, and the arrays to run it on."""
    model, feeds = build(*results)
    model.opset_import.append(helper.make_opsetid(_MICROSOFT, 1))
    for output in model.graph.output:
        output.type.tensor_type.elem_type = onnx_type(np.float32)
    return model, feeds


def device_bytes(model):
    """The cache holds the same arrays."""
    return sum(4 * array.size for _, array in prepare(read_model(model)).weights())


def assert_agrees(backend, *results, packed_as=None):
    """With `packed_as`, every product must run on the programs for that type."""
    model, feeds = model_of(*results)
    with sc.load(model, backend=backend, workers=0) as loaded:
        for actual, wanted in zip(
            loaded.run(feeds).values(), onnx_runtime(model, feeds), strict=True
        ):
            assert_close(actual, wanted)
        products = [each.name for each in loaded.programs if each.name.startswith("matrix")]
        if packed_as:
            assert products
            assert all(name.endswith(f"_{packed_as}") for name in products), products
