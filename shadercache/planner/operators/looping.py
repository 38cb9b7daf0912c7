"""The schemas of a loop's two ends, which `planner/loops.py` carries out, and a scan's slices."""

from collections.abc import Iterator, Sequence

from shadercache.errors import ModelError
from shadercache.graph.loops import END, FIRST_CARRIED, START
from shadercache.graph.model import Array, DType
from shadercache.graph.views import axis_in
from shadercache.planner.elements import ALL_TYPES, BOOL, INT64
from shadercache.planner.launches.elementwise import programs_for
from shadercache.planner.launches.indexed import take
from shadercache.planner.operators.registry import Use, operator
from shadercache.planner.tensor import Tensor
from shadercache.programs import Program
from shadercache.programs.kernels.lines import SCATTER
from shadercache.programs.kernels.movement import GATHER


def _carried_types(use: Use) -> Sequence[DType]:
    count, condition = use.dtypes[:FIRST_CARRIED]
    if count.kind != "i":
        raise ModelError(f"the {use.node} is malformed: it counts its turns in {count}")
    if condition != BOOL:
        raise ModelError(f"the {use.node} is malformed: its condition is {condition}")
    return use.dtypes[FIRST_CARRIED:]


def _collecting_programs(_: Use) -> Iterator[Program]:
    """A turn that is replayed counts on the device, and puts its results where the count says."""
    yield from SCATTER
    yield from programs_for(INT64, "Add")


@operator(START, types=ALL_TYPES, one_type=False, results=_carried_types)
def loop_start(most_turns: Array, condition: Array, *initial: Tensor) -> None:
    """`most_turns` has a length for each tensor that is scanned."""


@operator(END, _collecting_programs, types=ALL_TYPES, one_type=False, results=_carried_types)
def loop_end(
    turn: Tensor, condition: Tensor, *given: Tensor, axes: Sequence[int] = (), shapes: object = ()
) -> None:
    """For each stacked result, `axes` has its new axis and `shapes` what is declared of a slice."""


@operator("ScanItem", GATHER, types=ALL_TYPES, one_type=False)
def scan_item(x: Tensor, turn: Tensor, *, axis: int) -> Tensor:
    axis = axis_in(axis, x.ndim)
    if not x.shape[axis]:  # No turn runs, but one is planned for the shapes of its results.
        return x.new(x.shape[:axis] + x.shape[axis + 1 :])
    return take(x, turn, axis)
