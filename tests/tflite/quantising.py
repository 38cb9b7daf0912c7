"""Turns a float network into a quantised one, as a converter does after calibrating."""

import os

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.tflite.files import Ref, type_code

_OPERATORS = schema.BuiltinOperator
# Where the data, the weights and the bias are, and which axis of the weights has the channels.
_WEIGHTED = {
    _OPERATORS.CONV_2D: ((0, 1, 2), 0),
    _OPERATORS.DEPTHWISE_CONV_2D: ((0, 1, 2), 3),
    _OPERATORS.FULLY_CONNECTED: ((0, 1, 2), 0),
    _OPERATORS.TRANSPOSE_CONV: ((2, 1, 3), 0),
}
_KEEP_SCALE = {
    getattr(_OPERATORS, name)
    for name in (
        *("AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"),
        *("PAD", "RESHAPE", "STRIDED_SLICE", "TRANSPOSE", "SLICE", "REVERSE_V2", "SQUEEZE"),
        *("EXPAND_DIMS", "PADV2", "MIRROR_PAD", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH"),
    )
}
_PROBABILITIES = {_OPERATORS.LOGISTIC, _OPERATORS.SOFTMAX}


def quantise(n, dtype):
    """Calibrates on the network's own inputs. Only uint8 has one scale for all of its weights."""
    limits, values = np.iinfo(dtype), n.computed()
    for index in n.graph.inputs:
        name = os.fsdecode(n.graph.tensors[index].name)
        n.feed[name] = _calibrate(n, Ref(index), n.feed[name], dtype)
    for operator in n.graph.operators:
        code = n.model.operatorCodes[operator.opcodeIndex].deprecatedBuiltinCode
        inputs, result = [Ref(index) for index in operator.inputs], Ref(operator.outputs[0])
        if code in _WEIGHTED:
            _quantise_layer(n, inputs, *_WEIGHTED[code], dtype)
        for ref in inputs:
            if ref.index >= 0 and n[ref].type == type_code("float32"):
                _store(n, ref, _calibrate(n, ref, _floats(n, ref), dtype))
        _calibrate(n, result, values[result.index], dtype)
        if code in _KEEP_SCALE:
            n[result].quantization = n[inputs[0]].quantization
        if code in _PROBABILITIES:
            n.quantise(result, 1 / (limits.max + 1 if dtype == "int16" else 256), _bottom(dtype))
    return n.packed()


def quantise_weights(n, ref, axis):
    """To symmetric int8, with a scale for each channel or, with no axis, one for all."""
    weights = _floats(n, ref)
    others = tuple(other for other in range(weights.ndim) if other != axis)
    scale = np.maximum(np.abs(weights).max(others, keepdims=True), 1e-6) / 127
    _store(n, n.quantise(ref, scale, 0, axis or 0), np.rint(weights / scale).astype(np.int8))


def _quantise_layer(n, inputs, positions, axis, dtype):
    x, weights, bias = (inputs[position] for position in positions)
    if dtype == "uint8":
        _store(n, weights, _calibrate(n, weights, _floats(n, weights), dtype))
    else:
        quantise_weights(n, weights, axis)
    if bias.index >= 0:
        unit = np.float32(n[x].quantization.scale) * np.float32(n[weights].quantization.scale)
        stored = np.rint(_floats(n, bias) / unit).astype("int64" if dtype == "int16" else "int32")
        _store(n, n.quantise(bias, unit), stored)


def _bottom(dtype):
    return 0 if dtype == "int16" else np.iinfo(dtype).min


def _calibrate(n, ref, values, dtype):
    limits, low, high = np.iinfo(dtype), min(float(values.min()), 0), max(float(values.max()), 1e-3)
    if dtype == "int16":
        scale, zero_point = max(-low, high) / limits.max, 0
    else:
        scale = (high - low) / 255
        zero_point = limits.min + round(-low / scale)
    n[n.quantise(ref, scale, zero_point)].type = type_code(dtype)
    return (np.rint(values / scale) + zero_point).clip(limits.min, limits.max).astype(dtype)


def _floats(n, ref):
    return n.model.buffers[n[ref].buffer].data.view(np.float32).reshape(n[ref].shape)


def _store(n, ref, array):
    n[ref].type = type_code(array.dtype)
    n.model.buffers[n[ref].buffer].data = np.frombuffer(array.tobytes(), np.uint8)
