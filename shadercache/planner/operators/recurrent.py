"""Recurrent layers. A plan has launches for every time step."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from shadercache.graph.activations import Activation
from shadercache.graph.model import DType
from shadercache.graph.views import split
from shadercache.planner.elements import FLOAT
from shadercache.planner.launches.elementwise import (
    add,
    apply,
    cast,
    dequantise,
    mul,
    programs_for,
    quantise,
    scalar,
    sub,
    where,
)
from shadercache.planner.launches.reduce import reduce
from shadercache.planner.operators.matmul import matmul
from shadercache.planner.operators.movement import concat
from shadercache.planner.operators.registry import REGISTERED, Unsupported, Use, operator
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import CAST, SELECTION
from shadercache.programs.kernels.reductions import REDUCE
from shadercache.programs.kernels.windows import MATRIX

Direction = Literal["forward", "reverse", "bidirectional"]
Function = Callable[[Tensor], Tensor]

_DEFAULTS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
# The activations that a layer may name, and the constants that each takes from its lists.
_FUNCTIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ()),
    **dict.fromkeys(("Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
}
_BYTE = np.dtype("uint8")
# A state of zeros has no range, and must not be divided by it.
_ABOVE_ZERO = Activation("Clip", 1e-30, math.inf)


class _Weights(NamedTuple):
    """What one direction of a layer needs at each step."""

    recurrence: Tensor
    bias: Tensor | None
    peepholes: Tensor | None
    functions: Sequence[Function]
    clip: Function


Cell = Callable[[_Weights, Tensor, Sequence[Tensor]], list[Tensor]]
"""From the input's share of the gates, and the states, to new states. The first is the output."""


def _parts(x: Tensor, count: int) -> list[Tensor]:
    return split(x, axis=-1, outputs=count)


def _dense(x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    return add(matmul(x, weights), bias) if bias else matmul(x, weights)


def _plain_cell(w: _Weights, given: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
    return [w.functions[0](w.clip(add(given, _dense(states[0], w.recurrence, w.bias))))]


def _gated_cell(
    linear_before_reset: bool, w: _Weights, given: Tensor, states: Sequence[Tensor]
) -> list[Tensor]:
    (h,), (f, g), size = states, w.functions, states[0].shape[-1]
    gates, rest = (slice(None), slice(2 * size)), (slice(None), slice(2 * size, None))
    remembered = _dense(h, w.recurrence, w.bias)
    update, reset = _parts(f(w.clip(add(given[gates], remembered[gates]))), 2)
    if linear_before_reset:
        memory = mul(reset, remembered[rest])
    else:
        memory = _dense(mul(reset, h), w.recurrence[rest], w.bias and w.bias[rest[1:]])
    candidate = g(w.clip(add(given[rest], memory)))
    return [add(candidate, mul(update, sub(h, candidate)))]


def _memory_cell(
    input_forget: bool, quantised: bool, w: _Weights, given: Tensor, states: Sequence[Tensor]
) -> list[Tensor]:
    (h, cell), (f, g, squash) = states, w.functions
    h = _in_256_levels(h) if quantised else h
    *sums, candidate = _parts(add(given, _dense(h, w.recurrence, w.bias)), 4)

    def gate(index: int, cell: Tensor) -> Tensor:
        peep = w.peepholes and mul(_parts(w.peepholes, 3)[index], cell)
        return f(w.clip(add(sums[index], peep) if peep else sums[index]))

    admit = gate(0, cell)
    keep = sub(1, admit) if input_forget else gate(2, cell)
    cell = add(mul(keep, cell), mul(admit, g(w.clip(candidate))))
    return [mul(gate(1, cell), squash(cell)), cell]


def _in_256_levels(h: Tensor) -> Tensor:
    """Each sequence's state, after DynamicQuantizeLinear and back."""
    low, high = (apply(op, reduce(op, h, [1]), 0) for op in ("Min", "Max"))
    scale = apply("Div", sub(high, low), 255, activation=_ABOVE_ZERO)
    zero = cast(quantise(sub(0, low), scale, scalar(h, 0), _BYTE), FLOAT)
    return dequantise(quantise(h, scale, zero, _BYTE), scale, zero)


def _programs(use: Use) -> Iterator[Program]:
    names = use.node.attributes.get("activations") or _DEFAULTS[use.node.op]
    if unknown := set(names) - _FUNCTIONS.keys():
        raise Unsupported(f"the activation {min(unknown)!r}")
    masking = ("Less", "Where") if use.node.input(4) else ()
    yield from (*MATRIX, *programs_for(FLOAT, "Add", *names, *masking))
    if use.node.attributes.get("quantised_state"):
        yield from (*REDUCE, *SELECTION, *CAST, *programs_for(FLOAT, "Min", "Max"))


def _layer(
    op: str,
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int = 0,
    input_forget: int = 0,
    layout: Literal[0, 1] = 0,
    linear_before_reset: int = 0,
    quantised_state: int = 0,
) -> list[Tensor]:
    cells: dict[str, Cell] = {
        "RNN": _plain_cell,
        "GRU": partial(_gated_cell, bool(linear_before_reset)),
        "LSTM": partial(_memory_cell, bool(input_forget), bool(quantised_state)),
    }
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    names = activations or _DEFAULTS[op] * len(backwards)
    functions = _functions(names, activation_alpha, activation_beta)
    per_direction = len(_DEFAULTS[op])
    if len(functions) < per_direction * len(backwards) or weights.shape[0] != len(backwards):
        raise ValueError(f"its weights or activations do not suit the direction {direction!r}")
    x = x.move_axis(layout, 0)
    (steps, batch, _), size = x.shape, recurrence.shape[-1]
    zeros = scalar(x, 0).broadcast((len(backwards), batch, size))
    given_states = (initial_h, initial_c)[: 2 if op == "LSTM" else 1]
    initial = [state.move_axis(layout, 0) if state else zeros for state in given_states]
    ends = lengths and lengths.reshape((batch, 1))

    y, finals = x.new((steps, len(backwards), batch, size)), []
    for side, is_backwards in enumerate(backwards):
        input_bias, bias = _parts(_row(biases, side), 2) if biases else (None, None)
        w = _Weights(
            _row(recurrence, side).transpose((1, 0)).dense(),
            bias,
            peepholes and _row(peepholes, side),
            functions[side * per_direction : (side + 1) * per_direction],
            partial(_clipped, limit=clip),
        )
        given = _dense(x, _row(weights, side).transpose((1, 0)), input_bias)
        states = [_row(state, side) for state in initial]
        for done, time in enumerate(range(steps)[:: -1 if is_backwards else 1], 1):
            before = len(x.tape.launches)
            new = cells[op](w, _row(given, time), states)
            output = new[0]
            if ends:  # Past the end of its sequence, a state rests and the output is zero.
                running = apply("Less", time, ends)
                output = where(running, output, 0)
                new = [where(running, *pair) for pair in zip(new, states, strict=True)]
            _row(_row(y, time), side).assign(output)
            states = new
            if done > 1:  # The first step also lays out the states.
                x.tape.check_launch_count((len(x.tape.launches) - before) * (steps - done))
        finals.append([state.reshape((1, batch, size)) for state in states])
    stacked = [concat(*sides, axis=0).move_axis(0, layout) for sides in zip(*finals, strict=True)]
    return [y.move_axis(2, 0) if layout else y, *stacked]


def _row(x: Tensor, index: int) -> Tensor:
    return x.narrow(0, index, index + 1).reshape(x.shape[1:])


def _clipped(x: Tensor, limit: float | None) -> Tensor:
    return x if limit is None else apply("", x, activation=Activation("Clip", -limit, limit))


def _functions(
    names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]
) -> list[Function]:
    left = {"alpha": list(alphas), "beta": list(betas)}
    return [
        partial(REGISTERED[name].lower, **{k: left[k].pop(0) for k in _FUNCTIONS[name] if left[k]})
        for name in names
    ]


def _results(use: Use) -> list[DType]:
    return [use.dtypes[0]] * (3 if use.node.op == "LSTM" else 2)


for _op in _DEFAULTS:
    operator(_op, _programs, one_type=False, results=_results)(partial(_layer, _op))
