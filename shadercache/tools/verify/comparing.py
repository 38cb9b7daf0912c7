"""How far one tensor is from the reference, and how far it may be."""

import math
from dataclasses import dataclass

import numpy as np

from shadercache.graph import Array

# Values below this are noise, even where all of a tensor is that small.
_FLOOR = 1e-5
_NEARLY_CONSTANT = 1e-3


@dataclass(frozen=True)
class Comparison:
    """One tensor beside its reference.

    `error` is the largest difference, and is infinite if shapes, NaNs or infinities differ.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    reference_shape: tuple[int, ...]
    error: float
    allowed: float

    @property
    def matches(self) -> bool:
        return self.error <= self.allowed


def compare(
    name: str, actual: Array, reference: Array, tolerance: float, *, quantised: bool
) -> Comparison:
    """Compare two tensors. Integers must be equal, except a `quantised` model's narrow ones."""
    exact = reference.astype(np.float64)
    finite = exact[np.isfinite(exact)]
    allowed = 0.0
    if reference.dtype.kind == "f":
        allowed = tolerance * _scale(finite) + min(_FLOOR, tolerance)
    elif quantised and reference.dtype.kind in "iu" and reference.itemsize <= 2:
        allowed = tolerance * float(np.ptp(finite)) + 1 if finite.size else 0
    error = math.inf if actual.shape != reference.shape else _error(actual, exact)
    return Comparison(name, str(actual.dtype), actual.shape, reference.shape, error, allowed)


def is_nearly_constant(reference: Array) -> bool:
    """Whether it varies so little that a device which ignores its input could match it."""
    values = reference[np.isfinite(reference)].astype(np.float64)
    if not values.size:
        return reference.size > 0
    if reference.size == 1:  # It has no spread, but a device that gives zero could match it.
        return reference.dtype.kind == "f" and _scale(values) <= _NEARLY_CONSTANT
    return float(np.ptp(values)) <= _NEARLY_CONSTANT * max(1, _scale(values))


def is_dwarfed(reference: Array, allowed: float) -> bool:
    """Whether huge values, such as a mask's -1e9, let a tenth of the rest be anything."""
    sizes = np.abs(reference[np.isfinite(reference) & (reference != 0)].astype(np.float64))
    return reference.dtype.kind == "f" and allowed > 1 and np.sum(sizes < allowed) > sizes.size / 10


def _scale(values: Array) -> float:
    return float(np.abs(values).max(initial=0))


def _error(actual: Array, exact: Array) -> float:
    with np.errstate(invalid="ignore"):
        same = (actual == exact) | (np.isnan(actual) & np.isnan(exact))
        errors = np.where(same, 0, np.abs(actual - exact))
    return float(np.where(np.isnan(errors), math.inf, errors).max(initial=0))
