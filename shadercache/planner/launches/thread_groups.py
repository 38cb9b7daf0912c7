"""Launches whose tasks a hardware GPU gives to thread groups: see `thread_group.wgsl`."""

from collections.abc import Mapping, Sequence
from typing import Any

from shadercache.planner.tape import Storage, Tape
from shadercache.programs import Program
from shadercache.uniforms.strides import Axis, ceil_div, collapse, walk

# With fewer steps for each thread, merging would cost more than sharing saves.
_FEWEST_STEPS = 4


def power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def thread_group_size(tape: Tape, program: Program, steps: int, side_by_side: int = 1) -> int:
    """How many threads share a task, leaving a workgroup room for `side_by_side` tasks."""
    if tape.target.kernel_class == "software":
        return 1
    most = program.kernel.lanes(tape.target) // power_of_two(side_by_side)
    return min(most, power_of_two(ceil_div(steps, _FEWEST_STEPS)))


def launch_thread_groups(
    tape: Tape,
    program: Program,
    arrays: Sequence[Storage],
    axes: Sequence[Axis],
    origin: Sequence[int],
    scalars: Mapping[str, Any],
    group_size: int,
) -> None:
    """Launch a thread group for each place of `axes`."""
    tasks, way = walk(collapse(axes), origin)
    way.update(scalars, group_size=group_size)
    tape.launch(program, arrays, way, tape.workgroups(program, tasks * group_size))
