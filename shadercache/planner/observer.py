"""An observer of planning, which can say afterwards what each launch was for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shadercache.graph.model import Node, Origin, TensorInfo
from shadercache.graph.origins import origins_of
from shadercache.planner.operators.registry import PACKED_FROM
from shadercache.planner.segments import Segment
from shadercache.planner.tape import Border, Place, TapedLaunch
from shadercache.planner.values import Values
from shadercache.programs import Program


@dataclass(frozen=True)
class LaunchNote:
    """What one launch computes. The tensors are its node's, which may take several launches."""

    origins: tuple[Origin, ...]
    program: Program
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    bytes_added: int


class LaunchObserver:
    """Follows one plan, as the `observer` of `Planner.plan`."""

    def __init__(self) -> None:
        self.buffer_sizes: dict[Place, int] = {}
        """What the segments so far need, besides the weights."""
        self._launches: list[TapedLaunch] = []

    def __call__(self, segment: Segment, launches: Sequence[TapedLaunch], values: Values) -> None:
        self._values = values
        self._launches += launches
        for place, nbytes in segment.buffer_sizes.items():
            self.buffer_sizes[place] = max(nbytes, self.buffer_sizes.get(place, 0))

    def notes(self) -> list[LaunchNote]:
        """Describe each launch so far, over all segments."""
        notes, written = [], {self._values.tape.fault_word}
        for node, program, arrays, *_ in self._launches:
            new = set(arrays[: len(program.kernel.writes)]) - written
            written |= new
            notes.append(self._note(node, program, sum(storage.nbytes for storage in new)))
        return notes

    def _note(self, node: Node | Border, program: Program, bytes_added: int) -> LaunchNote:
        if isinstance(node, Border):
            tensor = self._described([node.name])
            return LaunchNote((Origin(*node),), program, tensor, tensor, bytes_added)
        inputs, outputs = list(self._described(node.inputs)), self._described(node.outputs)
        for position, attribute in PACKED_FROM.items():
            if (shape := node.attributes.get(attribute)) and position < len(inputs):
                inputs[position] = TensorInfo(inputs[position].name, inputs[position].dtype, shape)
        return LaunchNote(origins_of(node), program, tuple(inputs), outputs, bytes_added)

    def _described(self, names: Iterable[str]) -> tuple[TensorInfo, ...]:
        tensors, host = self._values.tensors, self._values.host
        known = ((name, tensors.get(name) or host.get(name)) for name in names)
        return tuple(TensorInfo(name, x[0].dtype, x[0].shape) for name, x in known if x)
