"""Shapes for inputs whose axes a model leaves open: of an ordinary size, and consistent.

A name says little: PyTorch's exporter calls axes `s51` or `s51 + s27`, and may give two names to
sizes that must agree. So a decoder's axes are known by the inputs that they belong to.
"""

import ast
import math
import operator
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from shadercache.graph import TensorInfo
from shadercache.uniforms.strides import Shape

# A sentence of ordinary length, and a picture that survives being halved six times.
_EXTENT = 64
# A frame of speech that is long enough for a Fourier transform.
_SOUND_EXTENT = 512
_LONGEST_FORMULA = 100
_OPERATORS: dict[object, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    "floor": math.floor,
    "ceiling": math.ceil,
    "max": max,
    "min": min,
}

# A decoder reads a batch of new tokens, a cache of past ones, and a mask over the total.
_Role = Literal["batch", "tokens", "past", "total"]


@dataclass(frozen=True)
class _Axis:
    info: TensorInfo
    position: int
    declared: int | str | None
    role: _Role | None


def declared_axes(info: TensorInfo) -> tuple[int | str | None, ...]:
    """An input of unknown rank is taken for a matrix, and an axis called "?" has no name."""
    if info.shape is None:
        return (None, None)
    return tuple(None if axis == "?" else axis for axis in info.shape)


def is_sample_rate(info: TensorInfo) -> bool:
    named = re.fullmatch(r"sr|sampl(e|ing)_?rate", info.name.lower())
    return bool(named) and info.dtype.itemsize > 1


def size_of(axis: int | str | None, sizes: Mapping[str, int]) -> int | None:
    """Return an axis's size if it is fixed, is among `sizes`, or is a formula of those."""
    if not isinstance(axis, str):
        return axis
    if axis in sizes:
        return sizes[axis]
    if len(axis) <= _LONGEST_FORMULA:
        with suppress(SyntaxError, LookupError, ArithmeticError, TypeError, ValueError):
            return max(0, int(_evaluate(ast.parse(axis.strip(), mode="eval").body, sizes)))
    return None


def example_shapes(
    inputs: Sequence[TensorInfo], shapes: Mapping[str, Shape], sizes: Mapping[str, int]
) -> dict[str, Shape]:
    """Return a shape for each input that suits the known `shapes` and `sizes` of named axes."""
    axes, sizes = list(_axes(inputs)), dict(sizes)
    extent = _SOUND_EXTENT if any(map(is_sample_rate, inputs)) else _EXTENT
    by_role = _sizes_by_role(axes, shapes, sizes)
    for formula, size in list(sizes.items()):
        sizes |= _solve(formula, size, sizes)

    def choose(axis: _Axis) -> int:
        name = axis.declared
        if isinstance(name, int):
            return name
        usual = by_role[axis.role] if axis.role else _usual_size(axis, extent)
        # Some exporters give one name, such as "dynamic", to the batch and to the height.
        if name is None or (name not in sizes and _is_reused_for_batch(axis)):
            return usual
        # Optimum declares a mask as "past_sequence_length + 1", however many tokens there are.
        if axis.role != "total":
            sizes.update(_solve(name, usual, sizes))
            usual = found if (found := size_of(name, sizes)) is not None else usual
        return sizes.setdefault(name, usual)

    # Formulas follow from names. A vector's only axis is no batch if another input has it later.
    order = sorted(axes, key=lambda a: (_is_formula(a.declared), len(declared_axes(a.info)) == 1))
    chosen = {(axis.info.name, axis.position): choose(axis) for axis in order}
    examples = {
        x.name: tuple(chosen[x.name, position] for position in range(len(declared_axes(x))))
        for x in inputs
    }
    return examples | dict(shapes)


def _usual_size(axis: _Axis, extent: int) -> int:
    name = str(axis.declared).lower()
    if re.fullmatch(r"past\w*", name):  # a key-value cache, which starts empty
        return 0
    batch = 1 if _is_recurrent_state(axis.info) else 0
    return 1 if axis.position == batch or "batch" in name else extent


def _is_reused_for_batch(axis: _Axis) -> bool:
    declared = declared_axes(axis.info)
    return declared[0] == axis.declared and axis.declared in declared[1:]


def _is_recurrent_state(info: TensorInfo) -> bool:
    """ONNX lays one out as (layers, batch, width)."""
    match info.shape:
        case (int(layers), _, int()):
            return layers > 1 or bool(re.fullmatch(r"[hc]_?(0|in)?|state", info.name.lower()))
    return False


def _axes(inputs: Sequence[TensorInfo]) -> Iterator[_Axis]:
    roles = {info.name: _decoder_roles(info) for info in inputs}
    axes = [
        _Axis(info, position, declared, roles[info.name].get(position))
        for info in inputs
        for position, declared in enumerate(declared_axes(info))
    ]
    uses = defaultdict(set)
    for axis in axes:
        uses[axis.declared].add(axis.role)
    # A cache that is as long as the mask, or as another input, does not grow.
    pasts = [axis.declared for axis in axes if axis.role == "past"]
    grows = any(name is None or uses[name] == {"past"} for name in pasts)
    is_decoder = grows and any(axis.role == "tokens" for axis in axes)
    for axis in axes:
        yield axis if is_decoder else replace(axis, role=None)


def _decoder_roles(info: TensorInfo) -> dict[int, _Role]:
    """Return what an input's axes would be if the model were a decoder, by their positions."""
    name, declared = info.name.lower(), declared_axes(info)
    last = len(declared) - 1
    opened = [position for position, axis in enumerate(declared) if not isinstance(axis, int)]
    if re.search("encoder|cross", name):
        return {0: "batch"} if last > 0 else {}
    if "mask" in name:
        return {last - 1: "tokens", 0: "batch", last: "total"}
    if info.dtype.kind in "iu" and last < 2:
        return {0: "batch", 1: "tokens"} if last else {0: "tokens"} if "position" in name else {}
    is_named = last >= 2 and re.search("past|cache|kv", name)
    has_heads = last == 3 and opened in ([2], [0, 2])  # (batch, heads, past, width)
    if not (is_named or has_heads):
        are_embeddings = last == 2 and info.dtype.kind == "f" and last not in opened
        return {0: "batch", 1: "tokens"} if are_embeddings else {}
    roles: dict[int, _Role] = dict.fromkeys(opened, "batch")
    lengths = [p for p in opened if p and "batch" not in str(declared[p]).lower()]
    return roles | dict.fromkeys(lengths[-1:], "past")


def _sizes_by_role(
    axes: Sequence[_Axis], shapes: Mapping[str, Shape], sizes: Mapping[str, int]
) -> dict[_Role, int]:
    """Return sizes in which the past and the tokens add up to the total. The cache starts empty."""
    known: dict[_Role, int] = {}
    for axis in axes:
        size = dict(enumerate(shapes.get(axis.info.name, ()))).get(axis.position)
        if size is None:
            size = sizes.get(axis.declared) if isinstance(axis.declared, str) else axis.declared
        if axis.role and size is not None:
            known.setdefault(axis.role, size)
    room = known["total"] - known.get("past", 0) if "total" in known else _EXTENT
    tokens = known.get("tokens", max(1, room))
    past = known.get("past", max(0, known.get("total", 0) - tokens))
    return {"batch": known.get("batch", 1), "tokens": tokens, "past": past, "total": past + tokens}


def _is_formula(axis: int | str | None) -> bool:
    return isinstance(axis, str) and not axis.isidentifier()


def _solve(formula: str, size: int, sizes: Mapping[str, int]) -> dict[str, int]:
    """If a formula has one unknown name, return the least size for it that reaches `size`."""
    names = set(re.findall(r"[^\W\d]\w*\b(?!\()", formula[:_LONGEST_FORMULA]))
    known = {name: sizes[name] for name in names if name in sizes}
    unknown = names - known.keys()
    if not _is_formula(formula) or len(unknown) != 1:
        return {}
    (name,) = unknown

    def result(value: int) -> int:
        return size_of(formula, known | {name: value}) or 0

    value = bisect_left(range(2**31), size, key=result)
    return {name: value} if value < 2**31 else {}


def _evaluate(node: ast.expr, sizes: Mapping[str, int]) -> Any:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            return sizes[name]
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_evaluate(left, sizes), _evaluate(right, sizes))
        case ast.Call(ast.Name(name), arguments):
            return _OPERATORS[name.lower()](*(_evaluate(each, sizes) for each in arguments))
    raise ValueError("it is no formula")
