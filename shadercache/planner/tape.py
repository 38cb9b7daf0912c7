"""Where lowering an operator writes down its launches and the storage that they use."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shadercache.device import KernelClass, Target
from shadercache.errors import TooLargeError
from shadercache.graph import Array, Node
from shadercache.graph.budget import Budget
from shadercache.planner.work import operations
from shadercache.programs import Program
from shadercache.uniforms.strides import Axis, Shape, ceil_div, round_up, walk

# A software driver pays for every thread and index, so its threads take many steps.
# A GPU wants many threads that read neighbouring addresses.
_RUN: dict[KernelClass, int] = {"software": 16, "hardware": 1}

# Their parameters share one binding.
_MOST_LAUNCHES = 250_000

_CAUSES_PER_STEP = 256
_MOST_SCALARS_KEPT = 1024

RANDOM: Array = np.zeros(0, np.uint32)
"""As the words of a literal, it stands for new random ones at each run."""


class Border(NamedTuple):
    """An input or an output of the model."""

    side: str
    name: str

    def __str__(self) -> str:
        return f"{self.side} {self.name!r}"


class Slot(NamedTuple):
    """One of the buffers for literals of about 2 ** `size_class` bytes."""

    size_class: int
    number: int


Place = int | str | Slot | Border
"""The number of a buffer, the name of a weight, a literal's slot, or an array of the caller's."""


@dataclass(eq=False, slots=True)
class Storage:
    """Memory for one tensor and its views. Those never alive together share a buffer."""

    nbytes: int
    weight: str | None = None
    """The name of the weight that it holds."""
    words: Array | None = None
    """The content of a literal. Neither a weight nor a literal shares its buffer."""


class TapedLaunch(NamedTuple):
    node: Node | Border
    program: Program
    arrays: tuple[Storage, ...]
    parameters: bytes
    workgroups: int
    operations: int


class Tape:
    def __init__(self, target: Target, programs: Container[Program], budget: Budget) -> None:
        self.target, self.budget = target, budget
        self.run = _RUN[target.kernel_class]
        self._programs = programs
        self.launches: list[TapedLaunch] = []
        """Those of the node being lowered."""
        self._in_plan = self._in_segment = 0
        self.scalars: dict[bytes, Storage] = {}
        """The literals of one element, which many launches share."""
        self.node: Node | Border = Border("input", "")
        self.time = 0
        """The node being lowered, and its position among the steps."""
        self.is_repeatable = True
        """A fault names its node, and no two nodes may draw the same noise."""
        self.faults: dict[int, str] = {}
        self._causes: dict[str, int] = {}
        self.fault_word = Storage(16, words=np.zeros(1, np.int32))

    def start_plan(self, budget: Budget) -> None:
        self.budget, self._in_plan, self._in_segment = budget, 0, 0
        if len(self.scalars) > _MOST_SCALARS_KEPT:
            self.scalars.clear()

    def allocate(self, elements: int, shape: Shape) -> Storage:
        """Return storage for a tensor that takes so many elements, with its padding."""
        nbytes = 4 * round_up(elements or 1, 4)
        if nbytes > (limit := self.target.limits.binding_bytes):
            fits_unpadded = 4 * math.prod(shape) <= limit
            raise TooLargeError(
                f"it needs a tensor of {nbytes / 2**20:,.1f} MiB, and this device's limit for one "
                f"binding is {limit / 2**20:,.0f} MiB; use a smaller input or batch"
                + ". Channels take room in multiples of four"
                * fits_unpadded
            )
        return Storage(nbytes)

    def check_launch_count(self, to_come: int) -> None:
        to_come += len(self.launches)
        if (count := self._in_segment + to_come) > _MOST_LAUNCHES:
            raise TooLargeError(
                f"it needs {count:,} launches or more, and the limit is {_MOST_LAUNCHES:,}; "
                "use a shorter sequence"
            )
        if (total := self._in_plan + to_come) > self.budget.operations:
            self.budget.check_operations(total, "launches")

    def take_launches(self) -> list[TapedLaunch]:
        """End the lowering of a node."""
        launches, self.launches = self.launches, []
        self._causes.clear()
        return launches

    def count_launches(self, count: int) -> None:
        """Charge the plan for launches that have become part of it."""
        self.check_launch_count(count)
        self._in_plan += count
        self._in_segment += count

    def end_segment(self, count: int) -> None:
        """`count` includes the launches that were kept from an earlier plan."""
        self.count_launches(count - self._in_segment)
        self._in_segment = 0

    def new_seed(self) -> Storage:
        self.is_repeatable = False
        return Storage(16, words=RANDOM)

    def fault(self, cause: str) -> int:
        """Return the code by which a launch of the current node reports `cause`.

        It does not depend on other nodes, so it holds while they are planned again.
        """
        self.is_repeatable = False
        number = self._causes.setdefault(cause, min(len(self._causes) + 1, _CAUSES_PER_STEP))
        code = _CAUSES_PER_STEP * self.time + number
        self.faults[code] = f"the {self.node} met {cause}"
        return code

    def launch(
        self, program: Program, arrays: Sequence[Storage], scalars: dict[str, Any], workgroups: int
    ) -> None:
        assert program in self._programs, f"the {self.node} did not declare {program.name}"
        if workgroups:
            self.check_launch_count(1)
            scalars["workgroups"] = workgroups
            packed, work = program.kernel.parameters.pack(scalars), operations(program, scalars)
            self.launches.append(
                TapedLaunch(self.node, program, tuple(arrays), packed, workgroups, work)
            )

    def workgroups(self, program: Program, threads: int) -> int:
        return ceil_div(threads, program.kernel.lanes(self.target))

    def walk(
        self,
        program: Program,
        arrays: Sequence[Storage],
        axes: Sequence[Axis],
        origin: Sequence[int],
        scalars: Mapping[str, Any],
        run: int = 1,
    ) -> None:
        """Launch a kernel whose threads walk `axes`."""
        threads, way = walk(axes, origin, run)
        way.update(scalars)
        self.launch(program, arrays, way, self.workgroups(program, threads))
