"""Fourier transforms, as products with a table. That suits the short frames of speech models."""

import numpy as np

from shadercache.graph.model import Array
from shadercache.graph.views import axis_in
from shadercache.planner.launches.elementwise import mul
from shadercache.planner.operators.matmul import matmul
from shadercache.planner.operators.registry import operator
from shadercache.planner.tensor import Tensor, literal
from shadercache.programs.kernels.elementwise import ARITHMETIC
from shadercache.programs.kernels.windows import MATRIX


def _transform(x: Tensor, length: int, onesided: bool, inverse: bool) -> Tensor:
    """From (..., samples, 1 or 2) to (..., results, 2). A one-sided inverse is real."""
    half = length // 2 + 1
    x = x.narrow(-2, 0, half if onesided and inverse else length)
    *outer, samples, parts = x.shape
    results = half if onesided and not inverse else length
    if parts not in (1, 2) or length < 1:
        raise ValueError(f"the shape {x.shape} is not a signal for a transform of {length}")
    x.tape.budget.spend(max(samples * parts * results * 2, 8 * length))
    # Rounding makes the sine of a half turn 0, so a real signal's highest frequency is real.
    circle = np.exp(2j * np.pi * (np.arange(length) / length)).round(15)
    roots = (circle / length if inverse else circle.conj()).astype(np.complex64)
    table = roots[np.outer(np.arange(samples), np.arange(results)) % length]
    if onesided and inverse:  # Each frequency also stands for its mirror image, if it has one.
        table[1 : (length + 1) // 2] *= 2
    table = np.stack([table, 1j * table], axis=1) if parts == 2 else table
    columns = np.stack([table.real] if onesided and inverse else [table.real, table.imag], axis=-1)
    weights = columns.reshape(samples * parts, results * columns.shape[-1])
    y = matmul(x.reshape((*outer, samples * parts)), literal(x.tape, weights))
    return y.reshape((*outer, results, columns.shape[-1]))


@operator("DFT", MATRIX)
def dft(
    x: Tensor,
    dft_length: Array | None = None,
    axis: Array | int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    opset: int,
) -> Tensor:
    along = axis_in((1 if opset < 20 else -2) if axis is None else np.asarray(axis).item(), x.ndim)
    natural = 2 * (x.shape[along] - 1) if onesided and inverse else x.shape[along]
    length = natural if dft_length is None else dft_length.item()
    y = _transform(x.move_axis(along, -2), length, bool(onesided), bool(inverse))
    return y.move_axis(-2, along)


@operator("STFT", [*MATRIX, *ARITHMETIC])
def stft(
    signal: Tensor,
    frame_step: Array,
    window: Tensor | None = None,
    frame_length: Array | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    # Exporters leave out the last axis of a real signal.
    x = signal.reshape((*signal.shape, 1)) if signal.ndim == 2 else signal
    (batch, samples, parts), (per_image, per_sample, per_part) = x.shape, x.strides
    step = frame_step.item()
    length = window.size if window else samples if frame_length is None else frame_length.item()
    if step < 1 or not 1 <= length <= samples or (frame_length not in (None, length)):
        raise ValueError(f"frames of {length}, {step} apart, do not suit the shape {signal.shape}")
    shape = (batch, (samples - length) // step + 1, length, parts)
    frames = x.view(shape, (per_image, step * per_sample, per_sample, per_part))
    frames = mul(frames, window.reshape((length, 1))) if window else frames
    return _transform(frames, length, bool(onesided), inverse=False)
