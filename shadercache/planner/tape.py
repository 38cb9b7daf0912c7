"""Where lowering an operator writes down its launches and the storage that they use."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shadercache.device import KernelClass, Target
from shadercache.graph import Array, Node
from shadercache.graph.budget import Budget
from shadercache.programs import Program
from shadercache.uniforms.strides import Axis, Shape, ceil_div, round_up, walk

# A software driver pays for every thread and index, so its threads take many steps.
# A GPU wants many threads that read neighbouring addresses.
_RUN: dict[KernelClass, int] = {"software": 16, "hardware": 1}

# Their parameters share one binding.
_MOST_LAUNCHES = 250_000

Place = int | str
"""The number of a buffer, or the name of a weight."""


class Border(NamedTuple):
    """An input or an output of the model, while it is being laid out."""

    side: str
    name: str

    def __str__(self) -> str:
        return f"{self.side} {self.name!r}"


@dataclass(eq=False, slots=True)
class Storage:
    """Memory for one tensor and its views. Those never alive together share a buffer."""

    nbytes: int
    place: Place | None = None
    """Set for a weight, and for what outlives its segment. Neither shares its buffer."""


class TapedLaunch(NamedTuple):
    node: Node | Border
    program: Program
    arrays: tuple[Storage, ...]
    parameters: bytes
    workgroups: int


class Tape:
    def __init__(self, target: Target, programs: Container[Program], budget: Budget) -> None:
        self.target, self.budget = target, budget
        self.run = _RUN[target.kernel_class]
        self._programs = programs
        self.launches: list[TapedLaunch] = []
        self._segment_start = 0
        self.literals: dict[Storage, Array] = {}
        self.scalars: dict[bytes, Storage] = {}
        """The literals of one element, which many launches share."""
        self.seeds: list[Storage] = []
        self.node: Node | Border = Border("input", "")
        """The node being lowered."""
        self.faults: list[str] = []
        self.fault_word = Storage(16)

    def allocate(self, elements: int, shape: Shape) -> Storage:
        """Return storage for a tensor that takes so many elements, with its padding."""
        nbytes = 4 * round_up(elements or 1, 4)
        if nbytes > (limit := self.target.limits.binding_bytes):
            fits_unpadded = 4 * math.prod(shape) <= limit
            raise ValueError(
                f"it needs a tensor of {nbytes / 2**20:,.1f} MiB, and this device's limit for one "
                f"binding is {limit / 2**20:,.0f} MiB; use a smaller input or batch"
                + ". Channels take room in multiples of four"
                * fits_unpadded
            )
        return Storage(nbytes)

    def check_launch_count(self, to_come: int) -> None:
        total = len(self.launches) + to_come
        if (count := total - self._segment_start) > _MOST_LAUNCHES:
            raise ValueError(
                f"it needs {count:,} launches or more, and the limit is {_MOST_LAUNCHES:,}; "
                "use a shorter sequence"
            )
        if total > self.budget.operations:
            self.budget.check_operations(total, "launches")

    def new_seed(self) -> Storage:
        self.seeds.append(Storage(16))
        return self.seeds[-1]

    def fault(self, cause: str) -> int:
        """The code by which a launch of the current node reports `cause`."""
        self.faults.append(f"the {self.node} met {cause}")
        self.literals.setdefault(self.fault_word, np.zeros(1, np.int32))
        return len(self.faults)

    def launch(
        self, program: Program, arrays: Sequence[Storage], scalars: dict[str, Any], workgroups: int
    ) -> None:
        assert program in self._programs, f"the {self.node} did not declare {program.name}"
        if workgroups:
            scalars["workgroups"] = workgroups
            self.append(program, tuple(arrays), program.kernel.parameters.pack(scalars), workgroups)

    def append(
        self, program: Program, arrays: tuple[Storage, ...], parameters: bytes, workgroups: int
    ) -> None:
        self.check_launch_count(1)
        self.launches.append(TapedLaunch(self.node, program, arrays, parameters, workgroups))

    def end_segment(self) -> tuple[list[TapedLaunch], list[Storage]]:
        """The launches and the seeds since the last segment ended."""
        launches, seeds = self.launches[self._segment_start :], self.seeds
        self._segment_start, self.seeds = len(self.launches), []
        return launches, seeds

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
