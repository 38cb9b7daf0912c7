"""Runs many steps of a small recurrent layer in one launch."""

from collections.abc import Sequence

from shadercache.device import KernelClass
from shadercache.planner.launches import LOOP_LIMIT
from shadercache.planner.tensor import Tensor
from shadercache.programs.kernels.lines import LARGEST_STATE, RECURRENT
from shadercache.uniforms.strides import ceil_div

# Each sequence reads all the weights at every step, where a matrix product would share them. Past
# so many products a step, that costs more than the launches that it saves.
_MOST_PRODUCTS: dict[KernelClass, int] = {"software": 2**19, "hardware": 2**26}


def is_small(x: Tensor, batch: int, gates: int, size: int) -> bool:
    most = _MOST_PRODUCTS[x.tape.target.kernel_class]
    return size <= LARGEST_STATE and 0 < batch * gates * size * size <= most


def run_steps(
    y: Tensor,
    given: Tensor,
    recurrence: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    initial: Sequence[Tensor],
    *,
    backwards: bool,
    cell_clip: float,
) -> Tensor:
    """Fill `y`, which is (steps, batch, size) in padded rows, and return the last states.

    `given` is the input's share of the gates, as (steps, gates, batch, size). `recurrence` is in
    dense panels. The activations are the default ones, and a GRU resets after its product.
    """
    tape, program = y.tape, RECURRENT[()]
    steps, gates, batch, size = given.shape
    tape.budget.check_operations(steps, "steps")  # They run in turn, however few the launches.
    given, quads = given.in_rows(), ceil_div(size, 4)
    states = y.new((len(initial), batch, size), row_axes=1)
    for index, state in enumerate(initial):
        states[index : index + 1,].assign(state)
    lengths = lengths and lengths.dense()
    vectors = {
        "given_start": given.offset,
        "given_time": given.strides[0],
        "given_gate": given.strides[1],
        "given_sequence": given.strides[2],
        "weights_start": recurrence.offset,
        "weights_gate": recurrence.strides[0],
        "bias_start": bias.offset if bias else 0,
        "bias_gate": bias.strides[0] if bias else 0,
        "y_start": y.offset,
        "y_time": y.strides[0],
    }
    scalars = {name: elements // 4 for name, elements in vectors.items()} | {
        "size": size,
        "quads": quads,
        "gates": gates,
        "sequences": batch,
        "direction": -1 if backwards else 1,
        "has_bias": int(bias is not None),
        "has_lengths": int(lengths is not None),
        "cell_clip": cell_clip,
    }
    operands = (y, states, given, recurrence, bias or given, lengths or given)
    arrays = [operand.storage for operand in operands]
    tasks = ceil_div(gates * quads, program.kernel.lanes(tape.target))
    most_turns = LOOP_LIMIT // (2 + tasks * (2 + quads))
    for done in range(0, steps, most_turns):
        turns = {"first": steps - 1 - done if backwards else done}
        turns["turns"] = min(most_turns, steps - done)
        tape.launch(program, arrays, scalars | turns, batch)
    return states
