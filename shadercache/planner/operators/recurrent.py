"""Recurrent layers. A small, ordinary one runs in one kernel, and any other step by step.

Weights and sums have their gates on a leading axis, so each gate's share is an aligned view.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from shadercache.graph.activations import Activation
from shadercache.graph.limits import LARGEST_PIECE
from shadercache.graph.model import Array, DType, Node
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
from shadercache.planner.launches.matrix import Weights, panels
from shadercache.planner.launches.recurrent import is_small, run_steps
from shadercache.planner.launches.reduce import reduce
from shadercache.planner.operators.matmul import matmul, size_in_panels
from shadercache.planner.operators.movement import concat
from shadercache.planner.operators.registry import (
    PACKED_FROM,
    REGISTERED,
    Packing,
    Unsupported,
    Use,
    operator,
)
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program
from shadercache.programs.kernels.elementwise import CAST, SELECTION
from shadercache.programs.kernels.lines import RECURRENT
from shadercache.programs.kernels.reductions import REDUCE
from shadercache.programs.kernels.windows import MATRIX
from shadercache.uniforms.strides import Shape

Direction = Literal["forward", "reverse", "bidirectional"]
Function = Callable[[Tensor], Tensor]

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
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


class _Side(NamedTuple):
    """What one direction of a layer needs at each step."""

    recurrence: Tensor
    """In panels."""
    bias: Tensor | None
    peepholes: Tensor | None
    functions: Sequence[Function]
    clip: Function

    def recall(self, h: Tensor, gates: slice = slice(None)) -> Tensor:
        """The state's share of these gates."""
        recurrence, bias = self.recurrence[gates,], self.bias and self.bias[gates,]
        size = h.shape[-1]
        return matmul(h, recurrence, bias, packed_from=(recurrence.shape[0], size, size))


Cell = Callable[[_Side, Tensor, Sequence[Tensor]], list[Tensor]]
"""From the input's share of the gates, and the states, to new states. The first is the output."""


def _plain_cell(w: _Side, given: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
    return _rows(w.functions[0](w.clip(add(given, w.recall(states[0])))))


def _gated_cell(
    linear_before_reset: bool, w: _Side, given: Tensor, states: Sequence[Tensor]
) -> list[Tensor]:
    (h,), (f, g) = states, w.functions
    recalled = w.recall(h, slice(3 if linear_before_reset else 2))
    update, reset = _rows(f(w.clip(add(given[:2,], recalled[:2,]))))
    if linear_before_reset:
        memory = mul(reset, _row(recalled, 2))
    else:
        memory = _row(w.recall(mul(reset, h), slice(2, 3)), 0)
    candidate = g(w.clip(add(_row(given, 2), memory)))
    return [add(candidate, mul(update, sub(h, candidate)))]


def _memory_cell(
    input_forget: bool,
    quantised: bool,
    cell_clip: float,
    w: _Side,
    given: Tensor,
    states: Sequence[Tensor],
) -> list[Tensor]:
    (h, cell), (f, g, squash) = states, w.functions
    sums = add(given, w.recall(_in_256_levels(h) if quantised else h))
    # With no peepholes the gates do not depend on the cell, so one launch opens all three.
    gates = sums if w.peepholes else f(w.clip(sums[:3,]))

    def gate(index: int, cell: Tensor) -> Tensor:
        if not w.peepholes:
            return _row(gates, index)
        return f(w.clip(add(_row(gates, index), mul(_row(w.peepholes, index), cell))))

    admit = gate(0, cell)
    keep = sub(1, admit) if input_forget else gate(2, cell)
    cell = add(mul(keep, cell), mul(admit, g(w.clip(_row(sums, 3)))))
    cell = _clipped(cell, cell_clip or None)
    return [mul(gate(1, cell), squash(cell)), cell]


def _in_256_levels(h: Tensor) -> Tensor:
    """Each sequence's state, after DynamicQuantizeLinear and back."""
    low, high = (apply(op, reduce(op, h, [1]), 0) for op in ("Min", "Max"))
    scale = apply("Div", sub(high, low), 255, activation=_ABOVE_ZERO)
    zero = cast(quantise(sub(0, low), scale, scalar(h, 0), _BYTE), FLOAT)
    return dequantise(quantise(h, scale, zero, _BYTE), scale, zero)


def _is_ordinary(op: str, attributes: Mapping[str, Any], has_peepholes: bool) -> bool:
    """Whether the recurrent kernel can run the layer, if it turns out to be small."""
    usual, names = _DEFAULTS[op], list(attributes.get("activations") or _DEFAULTS[op])
    return (
        names in (usual, usual * 2)
        and attributes.get("clip") is None
        and not (
            has_peepholes or attributes.get("input_forget") or attributes.get("quantised_state")
        )
        and (op != "GRU" or bool(attributes.get("linear_before_reset")))
    )


def _programs(use: Use) -> Iterator[Program]:
    names = use.node.attributes.get("activations") or _DEFAULTS[use.node.op]
    if unknown := set(names) - _FUNCTIONS.keys():
        raise Unsupported(f"the activation {min(unknown)!r}")
    masking = ("Less", "Where") if use.node.input(4) else ()
    yield from (*MATRIX, *programs_for(FLOAT, "Add", *names, *masking))
    if _is_ordinary(use.node.op, use.node.attributes, bool(use.node.input(7))):
        yield from RECURRENT
    if use.node.attributes.get("quantised_state"):
        yield from (*REDUCE, *SELECTION, *CAST, *programs_for(FLOAT, "Min", "Max"))


def _by_gate(weights: Weights, gates: int) -> Weights:
    """From (directions, gates * size, depth) to (directions, gates, depth, size)."""
    directions, rows, depth = weights.shape
    return weights.reshape((directions, gates, rows // gates, depth)).transpose((0, 1, 3, 2))


def _pack(position: int, node: Node, shape: Shape) -> Packing | None:
    gates = _GATES[node.op]
    if len(shape) != 3 or 0 in shape or shape[1] % gates:
        return None
    directions, rows, depth = shape
    if (size := size_in_panels(directions, gates, depth, rows // gates)) > LARGEST_PIECE:
        return None

    def arrange(weights: Array) -> Array:
        return panels(_by_gate(weights, gates))

    attributes = {**node.attributes, PACKED_FROM[position]: shape}
    return Packing(replace(node, attributes=attributes), arrange, size)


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
    cell_clip: float = 0.0,
    packed_from: Shape | None = None,
    recurrence_packed_from: Shape | None = None,
) -> list[Tensor]:
    cells: dict[str, Cell] = {
        "RNN": _plain_cell,
        "GRU": partial(_gated_cell, bool(linear_before_reset)),
        "LSTM": partial(_memory_cell, bool(input_forget), bool(quantised_state), cell_clip),
    }
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    names = activations or _DEFAULTS[op] * len(backwards)
    functions = _functions(names, activation_alpha, activation_beta)
    per_direction = len(_DEFAULTS[op])
    if len(functions) < per_direction * len(backwards):
        raise ValueError(f"its activations do not suit the direction {direction!r}")
    x = x.move_axis(layout, 0)
    shapes = (packed_from or weights.shape, recurrence_packed_from or recurrence.shape)
    (steps, batch, width), size, gates = x.shape, shapes[1][-1], _GATES[op]
    if shapes != (wanted := tuple((len(backwards), gates * size, n) for n in (width, size))):
        raise ValueError(
            f"its weights have the shapes {shapes}, where its input and the direction "
            f"{direction!r} need {wanted}"
        )
    if not packed_from:
        weights = _by_gate(weights, gates)
    if not recurrence_packed_from:
        recurrence = panels(_by_gate(recurrence, gates))
        # Panels are read far faster in their own order, which repays a copy from the second step.
        recurrence = recurrence.dense() if steps > 1 else recurrence
    x = x.reshape((steps * batch, width)).in_rows()
    biases = biases and biases.reshape((len(backwards), 2, gates, size)).in_rows()
    peepholes = peepholes and peepholes.reshape((len(backwards), 3, size)).in_rows()
    zeros = scalar(x, 0).broadcast((len(backwards), batch, size))
    given_states = (initial_h, initial_c)[: 2 if op == "LSTM" else 1]
    initial = [state.move_axis(layout, 0) if state else zeros for state in given_states]
    if any(state.shape != zeros.shape for state in initial):
        raise ValueError(
            f"an initial state does not have {len(backwards)} direction(s), a batch of {batch} "
            f"and a size of {size}"
        )
    ends = lengths and lengths.reshape((batch, 1))

    form = {
        "activations": activations,
        "clip": clip,
        "input_forget": input_forget,
        "linear_before_reset": linear_before_reset,
        "quantised_state": quantised_state,
    }
    at_once = (
        steps > 1 and _is_ordinary(op, form, bool(peepholes)) and is_small(x, batch, gates, size)
    )
    y, finals = x.new((steps, len(backwards), batch, size), row_axes=int(at_once)), []
    for side, is_backwards in enumerate(backwards):
        input_bias, bias = _rows(_row(biases, side)) if biases else (None, None)
        w = _Side(
            _row(recurrence, side),
            bias,
            peepholes and _row(peepholes, side),
            functions[side * per_direction : (side + 1) * per_direction],
            partial(_clipped, limit=clip),
        )
        former = packed_from and (gates, width, size)
        given = matmul(x, _row(weights, side), input_bias, packed_from=former)
        given = given.reshape((gates, steps, batch, size)).move_axis(1, 0)
        states = [_row(state, side) for state in initial]
        results = _row(y.move_axis(1, 0), side)
        if at_once:
            last = run_steps(
                results,
                given,
                w.recurrence,
                bias,
                ends,
                states,
                backwards=is_backwards,
                cell_clip=cell_clip,
            )
            states = _rows(last)
        else:
            states = _step_by_step(
                partial(cells[op], w), results, given, ends, states, is_backwards
            )
        finals.append([state.reshape((1, batch, size)) for state in states])
    stacked = [concat(*sides, axis=0).move_axis(0, layout) for sides in zip(*finals, strict=True)]
    return [y.move_axis(2, 0) if layout else y, *stacked]


def _step_by_step(
    cell: Callable[[Tensor, Sequence[Tensor]], list[Tensor]],
    y: Tensor,
    given: Tensor,
    ends: Tensor | None,
    states: list[Tensor],
    backwards: bool,
) -> list[Tensor]:
    """Fill `y` with several launches for each step, and return the last states."""
    tape, steps = y.tape, y.shape[0]
    tape.check_launch_count(steps)  # An empty batch takes the steps, with no launch to count.
    for done, time in enumerate(range(steps)[:: -1 if backwards else 1], 1):
        before = len(tape.launches)
        new = cell(_row(given, time), states)
        output = new[0]
        if ends:  # Past the end of its sequence, a state rests and the output is zero.
            running = apply("Less", time, ends)
            output = where(running, output, 0)
            new = [where(running, *pair) for pair in zip(new, states, strict=True)]
        _row(y, time).assign(output)
        states = new
        if done > 1:  # The first step also lays out the states.
            tape.check_launch_count((len(tape.launches) - before) * (steps - done))
    return states


def _row(x: Tensor, index: int) -> Tensor:
    return x.narrow(0, index, index + 1).reshape(x.shape[1:])


def _rows(x: Tensor) -> list[Tensor]:
    return [_row(x, index) for index in range(x.shape[0])]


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


_PACKERS = {position: partial(_pack, position) for position in (1, 2)}
for _op in _DEFAULTS:
    operator(_op, _programs, one_type=False, results=_results, pack=_PACKERS)(partial(_layer, _op))
