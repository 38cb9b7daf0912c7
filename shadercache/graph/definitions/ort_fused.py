"""The fused operators that ONNX Runtime's optimiser saves, taken apart again."""

from functools import partial

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.general import sum_
from shadercache.graph.definitions.registry import Value, definition


def _gelu(approximate: str, g: Builder, x: str, bias: str | None = None) -> str:
    return g("Gelu", g("Add", x, bias) if bias else x, approximate=approximate)


for _op, _approximate in (("Gelu", "none"), ("BiasGelu", "none"), ("FastGelu", "tanh")):
    definition(f"com.microsoft.{_op}")(partial(_gelu, _approximate))


@definition("com.microsoft.QuickGelu")
def quick_gelu(g: Builder, x: str, *, alpha: float = 1.702) -> str:
    return g("Swish", x, alpha=alpha)


@definition("com.microsoft.FusedMatMul")
def matmul(g: Builder, a: Value, b: str, *, alpha: float = 1.0, **flags: int) -> str:
    if unknown := {name for name, value in flags.items() if value} - {"transA", "transB"}:
        raise ValueError(f"{min(unknown)} is not supported")
    left, right = (
        g("Einsum", x, equation="...ij->...ji") if flags.get(flag) else x
        for x, flag in ((a, "transA"), (b, "transB"))
    )
    return g("Mul", g("MatMul", left, right), np.array(alpha, a.dtype))


@definition("SimplifiedLayerNormalization")
def rms_norm(g: Builder, x: str, scale: str, **attributes: float) -> str:
    return g("RMSNormalization", x, scale, **attributes)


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
    """Its second and third outputs are for training."""
    total = sum_(g, *filter(None, (x, bias, skip)))
    y = g("LayerNormalization", total, *filter(None, (scale, shift)), epsilon=epsilon)
    return [y, g("TrainingOutput", total), g("TrainingOutput", total), total]


@definition("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_norm(
    g: Builder, x: str, skip: str, scale: str, bias: str | None = None, *, epsilon: float = 1e-12
) -> list[str]:
    total = sum_(g, *filter(None, (x, bias, skip)))
    y = g("RMSNormalization", total, scale, epsilon=epsilon)
    return [y, g("TrainingOutput", total), g("TrainingOutput", total), total]
