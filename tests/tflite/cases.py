"""Small networks that between them use every supported operator. Each returns its outputs."""

from functools import partial

import numpy as np

from tests.tflite.files import ACTIVATION, SAME, VALID, floats, ints, options, type_code

CASES = {}
IMAGE = floats(2, 6, 8, 4)


def case(build):
    CASES[build.__name__] = build
    return build


def image(n):
    """A convolution's result, which the graph holds channels-first."""
    return conv(n, n.input(IMAGE), floats(4, 1, 1, 4, low=-0.5, high=0.6))


def conv(n, x, filters, activation=ACTIVATION.NONE, padding=SAME, stride=1):
    window = options("Conv2D", padding=padding, strideW=stride, strideH=stride)
    window.fusedActivationFunction = activation
    return n("CONV_2D", x, filters, floats(len(filters)), window)


def _unary(name, low, high, settings, n):
    return n(name, n.input(floats(3, 5, 7, low=low, high=high)), *settings)


def _binary(name, dtype, n):
    x = image(n)
    others = [floats(4), floats(6, 1, 4), 0.75]
    others += [n.input(floats(8, 1)), n.input(floats(2, 6, 8, 4, high=3))]
    return [n(name, *pair, dtype=dtype) for y in others for pair in ((x, y), (y, x))]


def _whole_numbers(name, dtype, n):
    a, b = n.input(np.arange(-7, 8, dtype=np.int32)), n.input(ints([3], [-3], [1], [-7]))
    return n(name, a, b, dtype=dtype)


def _reduction(name, n):
    x = image(n)
    choices = [(ints(1, 2), True), (ints(-1), False), (1, False), (ints(0, 3, -1, 0), False)]
    return [n(name, x, axes, options("Reducer", keepDims=keep)) for axes, keep in choices]


for _name in [
    "ABS",
    "CEIL",
    "COS",
    "ELU",
    "EXP",
    "FLOOR",
    "HARD_SWISH",
    "LOGISTIC",
    "NEG",
    "ROUND",
    "SIGN",
    "SIN",
    "SQUARE",
    "TANH",
]:
    CASES[_name] = partial(_unary, _name, -4, 4, ())
for _name in ("ABS", "CEIL", "COS", "FLOOR", "NEG", "ROUND", "SIGN", "SIN", "SQUARE"):
    CASES[_name] = partial(_unary, _name, -4, 4, ())
for _name in ("ELU", "EXP", "HARD_SWISH", "LOGISTIC", "TANH"):
    CASES[_name] = partial(_unary, _name, -4, 4, ())
for _name in ("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "LOG_SOFTMAX", "ZEROS_LIKE"):
    CASES[_name] = partial(_unary, _name, -8, 8, ())
for _name in ("LOG", "RSQRT", "SQRT"):
    CASES[_name] = partial(_unary, _name, 0.1, 8, ())
for _label, _settings in {
    "GELU": options("Gelu"),
    "GELU approximate": options("Gelu", approximate=True),
    "LEAKY_RELU": options("LeakyRelu", alpha=0.3),
    "L2_NORMALIZATION": options("L2Norm"),
    "SOFTMAX": options("Softmax", beta=1.0),
    "SOFTMAX with beta": options("Softmax", beta=0.4),
}.items():
    CASES[_label] = partial(_unary, _label.split()[0], -4, 4, (_settings,))
for _name in ("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"):
    CASES[_name] = partial(_binary, _name, "float32")
for _name in ("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    CASES[_name] = partial(_binary, _name, "bool")
for _name in ("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "FLOOR_DIV", "FLOOR_MOD", "BITWISE_XOR"):
    CASES[f"{_name} of integers"] = partial(_whole_numbers, _name, "int32")
for _name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    CASES[f"{_name} of integers"] = partial(_whole_numbers, _name, "bool")
for _name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
    CASES[_name] = partial(_reduction, _name)


@case
def fused_activations(n):
    x, y = n.input(floats(5, 9, low=-5, high=5)), n.input(floats(9, low=-4, high=4))
    return [
        n(kind.upper(), x, y, options(kind, fusedActivationFunction=activation))
        for kind in ("Add", "Sub", "Mul", "Div")
        for activation in (ACTIVATION.RELU, ACTIVATION.RELU6, ACTIVATION.RELU_N1_TO_1)
    ]


@case
def powers_and_remainders(n):
    x, divisors = n.input(floats(4, 6, low=-9, high=9)), np.float32([[2], [-2], [0.5], [-4]])
    base = n.input(floats(4, 6, low=0.1))
    return [n("POW", base, floats(6)), n("FLOOR_DIV", x, divisors), n("FLOOR_MOD", x, divisors)]


@case
def prelu(n):
    return [n("PRELU", image(n), slopes) for slopes in (floats(1, 1, 4), floats(6, 8, 4))]


@case
def add_n(n):
    return n("ADD_N", image(n), n.input(IMAGE * 2), n.input(IMAGE**2))


@case
def an_operand_of_higher_rank_than_an_image(n):
    return n("MAXIMUM", image(n), floats(3, 1, 1, 8, 4))


@case
def logic(n):
    a, b = n.input(floats(4, 5) > 0), n.input(floats(5) > 0)
    keep = options("Reducer", keepDims=False)
    return [
        n("LOGICAL_AND", a, b, dtype="bool"),
        n("LOGICAL_OR", a, b, dtype="bool"),
        n("LOGICAL_NOT", a, dtype="bool"),
        *(
            n(name, n.input(np.tri(4, 3, -1) > 0), 1, keep, dtype="bool")
            for name in ("REDUCE_ANY", "REDUCE_ALL")
        ),
    ]


@case
def selections(n):
    x, y = image(n), n.input(IMAGE * 3)
    positive = n("GREATER", x, 0.0, dtype="bool")
    return [
        n("SELECT", positive, x, y),
        n("SELECT", n.input(np.array([True, False])), x, y),
        n("SELECT_V2", positive, floats(4), y),
    ]


@case
def casts(n):
    x = n.input(floats(4, 5, low=-9, high=9))
    whole, half = n("CAST", x, dtype="int32"), n("CAST", x, dtype="float16")
    return [whole, n("CAST", whole, dtype="bool"), n("CAST", whole), n("CAST", half), half]


@case
def extremes(n):
    x = image(n)
    return [
        n("ARG_MAX", x, 3, options("ArgMax", outputType=type_code("int64")), dtype="int64"),
        n("ARG_MIN", x, ints(-3), options("ArgMin", outputType=type_code("int32")), dtype="int32"),
    ]


@case
def top_k(n):
    return n("TOPK_V2", n.input(floats(3, 9)), 4, outputs=["float32", "int32"])


@case
def running_sums(n):
    x = n.input(floats(3, 5, 2))
    flags = [(False, False), (True, False), (True, True)]
    return [n("CUMSUM", x, -2, options("Cumsum", exclusive=a, reverse=b)) for a, b in flags]


@case
def segment_products(n):
    segments = ints(2, 0, -1, 2, 0)
    return [
        n("UNSORTED_SEGMENT_PROD", n.input(ints(2, 3, 5, 7, 11)), segments, 4, dtype="int32"),
        n("UNSORTED_SEGMENT_PROD", n.input(floats(5, 2, 3)), segments, 3),
    ]


@case
def local_response_normalization(n):
    settings = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.6)
    return n("LOCAL_RESPONSE_NORMALIZATION", n.input(floats(1, 3, 4, 9)), settings)


@case
def convolutions(n):
    x = n.input(IMAGE)
    window = options("DepthwiseConv2D", strideW=1, strideH=2, depthMultiplier=1)
    y = n("DEPTHWISE_CONV_2D", x, floats(1, 3, 3, 4), floats(4), window)
    return conv(n, y, floats(5, 3, 2, 4), ACTIVATION.RELU6), conv(
        n, x, floats(6, 3, 3, 4), padding=VALID
    )


@case
def a_convolution_with_computed_filters(n):
    window = options("Conv2D", strideW=1, strideH=1)
    return n("CONV_2D", n.input(IMAGE), n.input(floats(3, 2, 2, 4)), n.input(floats(3)), window)


@case
def transposed_convolution(n):
    window = options("TransposeConv", strideW=2, strideH=2, fusedActivationFunction=ACTIVATION.RELU)
    return n("TRANSPOSE_CONV", ints(2, 12, 16, 3), floats(3, 3, 3, 4), image(n), floats(3), window)


@case
def conv_3d(n):
    window = options("Conv3D", strideD=2, strideH=1, strideW=3, dilationHFactor=2)
    y = n("CONV_3D", n.input(floats(1, 5, 6, 7, 2)), floats(2, 3, 2, 2, 3), floats(3), window)
    return n("MAXIMUM", y, floats(3))


@case
def pools(n):
    window = options("Pool2D", strideW=2, strideH=1, filterWidth=3, filterHeight=2)
    x = image(n)
    return [n(name, x, window) for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D")]


@case
def fully_connected(n):
    x = image(n)
    relu = options("FullyConnected", fusedActivationFunction=ACTIVATION.RELU)
    return [
        n("FULLY_CONNECTED", x, floats(5, 192, low=-0.2, high=0.2), floats(5), relu),
        n("FULLY_CONNECTED", x, floats(3, 32), None, options("FullyConnected")),
        n(
            "FULLY_CONNECTED",
            x,
            floats(7, 4),
            floats(7),
            options("FullyConnected", keepNumDims=True),
        ),
    ]


@case
def batch_matmul(n):
    a, b = n.input(floats(2, 1, 5, 5)), n.input(floats(3, 5, 5))
    flags = [(False, False), (True, False), (False, True), (True, True)]
    products = [n("BATCH_MATMUL", a, b, options("BatchMatMul", adjX=x, adjY=y)) for x, y in flags]
    return *products, n("BATCH_MATMUL", a, floats(7, 5), options("BatchMatMul", adjY=True))


@case
def resizes(n):
    x, size = image(n), ints(9, 13)
    return [
        n("RESIZE_BILINEAR", x, size, options("ResizeBilinear", halfPixelCenters=True)),
        n("RESIZE_NEAREST_NEIGHBOR", x, size, options("ResizeNearestNeighbor")),
    ]


@case
def space_and_depth(n):
    x = n.input(floats(2, 4, 6, 8))
    return [
        n("DEPTH_TO_SPACE", x, options("DepthToSpace", blockSize=2)),
        n("SPACE_TO_DEPTH", x, options("SpaceToDepth", blockSize=2)),
    ]


@case
def space_and_batch(n):
    return [
        n("SPACE_TO_BATCH_ND", image(n), ints(2, 3), ints([1, 1], [0, 1])),
        n("SPACE_TO_BATCH_ND", n.input(floats(2, 7, 3)), ints(4), ints([0, 1])),
        n("BATCH_TO_SPACE_ND", n.input(floats(12, 2, 3, 2)), ints(2, 3), ints([0, 1], [2, 0])),
        n("BATCH_TO_SPACE_ND", n.input(floats(6, 2, 3)), ints(3), ints([1, 1])),
    ]


@case
def reshapes(n):
    x, thin = image(n), n.input(floats(1, 3, 1, 2))
    return [
        n("RESHAPE", x, ints(4, -1)),
        n("RESHAPE", x, options("Reshape", newShape=[12, 8, 4])),
        n("RESHAPE", n.input(floats(1, 1)), options("Reshape", newShape=[0])),
        n("SQUEEZE", thin, options("Squeeze")),
        n("SQUEEZE", thin, options("Squeeze", squeezeDims=[-2])),
        n("EXPAND_DIMS", x, -2),
        n("TRANSPOSE", x, ints(2, 0, -1, 1)),
    ]


@case
def joins(n):
    x, y = image(n), n.input(IMAGE * 2)
    return [
        *(n("CONCATENATION", x, y, x, options("Concatenation", axis=axis)) for axis in (1, -1)),
        *(n("PACK", x, y, options("Pack", valuesCount=2, axis=axis)) for axis in (0, -1)),
    ]


@case
def splits(n):
    x, three = image(n), ["float32"] * 3
    return [
        *n("SPLIT", 1, x, options("Split", numSplits=3), outputs=three),
        *n("SPLIT_V", x, ints(1, -1, 2), -2, options("SplitV", numSplits=3), outputs=three),
        *n("UNPACK", x, options("Unpack", num=4, axis=-1), outputs=["float32"] * 4),
    ]


@case
def pads(n):
    x, margins = image(n), ints([0, 0], [1, 2], [3, 0], [0, 2])
    return [
        n("PAD", x, margins),
        n("PADV2", x, margins.astype(np.int64), 1.5),
        *(n("MIRROR_PAD", x, margins, options("MirrorPad", mode=mode)) for mode in (0, 1)),
    ]


@case
def repeats(n):
    x = n.input(floats(2, 1, 3))
    return [
        n("TILE", x, ints(2, 3, 1)),
        n("BROADCAST_TO", x, ints(2, 2, 4, 3)),
        n("FILL", ints(2, 3), n.input(floats())),
    ]


@case
def slices(n):
    x = image(n)
    masks = options("StridedSlice", beginMask=2, endMask=4, shrinkAxisMask=1)
    return [
        n("SLICE", x, ints(1, 2, 0, 1), ints(1, -1, 5, -1)),
        n("STRIDED_SLICE", x, ints(-1, 3, 6, 0), ints(0, 5, 0, 4), ints(1, 2, -2, 1), masks),
        n("REVERSE_V2", x, ints(1, 2)),
    ]


@case
def gathers(n):
    x, indices = image(n), n.input(ints([3, 0, 1], [2, 2, 0]))
    return [
        n("GATHER", x, indices, options("Gather", axis=-2)),
        n("GATHER", x, 1, options("Gather", axis=3)),
        n("EMBEDDING_LOOKUP", n.input(ints(4, 0, 4)), floats(5, 3)),
    ]


@case
def gathers_along_several_axes(n):
    x, indices = image(n), n.input(ints([1, 0, 5], [0, 4, 2]))
    return [
        n("GATHER", x, indices, options("Gather", axis=1, batchDims=1)),
        n("GATHER_ND", x, indices),
    ]


@case
def scatter_nd(n):
    return n("SCATTER_ND", n.input(ints([3], [0], [3])), n.input(floats(3, 2)), ints(5, 2))


@case
def dynamic_update_slice(n):
    x, update = n.input(floats(3, 5, 4)), n.input(floats(2, 2, 4))
    starts = n.input(ints(1, 2, 0)), n.input(ints(-1, 4, 9)), ints(0, 3, 0)
    return [n("DYNAMIC_UPDATE_SLICE", x, update, each) for each in starts]


@case
def one_hot(n):
    indices = n.input(ints([0, 3, -1], [2, 4, 1]))
    return [n("ONE_HOT", indices, 4, 2.0, -1.0, options("OneHot", axis=axis)) for axis in (-1, 1)]


@case
def where(n):
    return n("WHERE", n.input(floats(3, 4) > 0), dtype="int64")


@case
def shapes_and_ranges(n):
    x = image(n)
    shape = n("SHAPE", x, options("Shape", outType=type_code("int32")), dtype="int32")
    rank = n("RANK", x, dtype="int32")
    return shape, rank, n("RANGE", 1, n("MUL", rank, 3, dtype="int32"), 2, dtype="int32")


def built(name, network):
    """The file of a case."""
    outputs = CASES[name](network)
    return network.finish(*outputs if isinstance(outputs, list | tuple) else [outputs])
