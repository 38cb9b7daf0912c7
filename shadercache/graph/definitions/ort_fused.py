"""The fused operators that ONNX Runtime's optimiser saves, taken apart again."""

from functools import partial
from typing import Any

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.general import sum_
from shadercache.graph.definitions.registry import Value, definition
from shadercache.graph.model import REFUSAL

# The activations that a product may name, and the attributes that each takes from a list.
_ACTIVATIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ()),
    **dict.fromkeys(("Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    "Clip": ("min", "max"),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
}


def _gelu(approximate: str, g: Builder, x: str, bias: str | None = None) -> str:
    return g("Gelu", g("Add", x, bias) if bias else x, approximate=approximate)


for _op, _approximate in (("Gelu", "none"), ("BiasGelu", "none"), ("FastGelu", "tanh")):
    definition(f"com.microsoft.{_op}")(partial(_gelu, _approximate))


@definition("com.microsoft.QuickGelu")
def quick_gelu(g: Builder, x: str, *, alpha: float = 1.702) -> str:
    return g("Swish", x, alpha=alpha)


@definition("com.microsoft.FusedMatMul")
def matmul(g: Builder, a: Value, b: str, *, alpha: float = 1.0, **flags: int) -> str:
    def arranged(x: str, side: str) -> str:
        source = "i...j" if flags.pop(f"transBatch{side}", 0) else "...ij"
        target = "...ji" if flags.pop(f"trans{side}", 0) else "...ij"
        return x if source == target else g("Einsum", x, equation=f"{source}->{target}")

    y = g("MatMul", arranged(a, "A"), arranged(b, "B"))
    if flags:
        raise NotImplementedError(f"the attribute {min(flags)!r}")
    return g("Mul", y, np.array(alpha, a.dtype))


@definition("com.microsoft.FusedConv")
def conv(
    g: Builder,
    x: str,
    weights: str,
    bias: str | None = None,
    residual: str | None = None,
    *,
    activation: str = "",
    activation_params: tuple[float, ...] = (),
    **attributes: Any,
) -> str:
    y = g("Conv", *filter(None, (x, weights, bias)), **attributes)
    y = g("Add", y, residual) if residual else y
    names = _ACTIVATIONS.get(activation, ())
    if names and len(activation_params) != len(names):
        raise ValueError(f"{activation} takes {' and '.join(names)}, not {activation_params}")
    return _activated(g, y, activation, **dict(zip(names, activation_params, strict=False)))


@definition("com.microsoft.FusedGemm")
def gemm(g: Builder, *operands: str, activation: str = "", **attributes: Any) -> str:
    prefixed = [name for name in attributes if name.startswith("activation_")]
    constants = {name.removeprefix("activation_"): attributes.pop(name) for name in prefixed}
    return _activated(g, g("Gemm", *operands, **attributes), activation, **constants)


def _activated(g: Builder, x: str, activation: str, **constants: float) -> str:
    if activation == "Silu":
        return g("Swish", x)
    if activation and activation not in _ACTIVATIONS:
        raise NotImplementedError(f"the activation {activation!r}")
    return g(activation, x, **constants) if activation else x


@definition("SimplifiedLayerNormalization")
def rms_norm(g: Builder, x: str, scale: str, **attributes: float) -> str:
    return g("RMSNormalization", x, scale, **attributes)


def _statistics(g: Builder, x: str) -> list[str]:
    """Return the two outputs that are for training, which are refused if anything reads them."""
    return [g(f"{REFUSAL}the output {name!r}", x) for name in ("mean", "inv_std_var")]


@definition("com.microsoft.SkipLayerNormalization")
def skip_layer_norm(
    g: Builder,
    x: str,
    skip: str,
    scale: str,
    shift: str | None = None,
    bias: str | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[str]:
    total = sum_(g, *filter(None, (x, bias, skip)))
    y = g("LayerNormalization", total, *filter(None, (scale, shift)), epsilon=epsilon)
    return [y, *_statistics(g, total), total]


@definition("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_norm(
    g: Builder, x: str, skip: str, scale: str, bias: str | None = None, *, epsilon: float = 1e-12
) -> list[str]:
    total = sum_(g, *filter(None, (x, bias, skip)))
    y = g("RMSNormalization", total, scale, epsilon=epsilon)
    return [y, *_statistics(g, total), total]
