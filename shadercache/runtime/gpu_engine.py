"""A model whose programs are all machine code in this process."""

from collections.abc import Mapping, Set
from typing import Any

from shadercache.backends import Backend
from shadercache.compiler import ProgramInfo
from shadercache.planner import PreparedGraph
from shadercache.runtime.engine import Engine
from shadercache.runtime.executor import Executor


class GpuEngine(Engine):
    def __init__(
        self, prepared: PreparedGraph, backend: Backend, programs: tuple[ProgramInfo, ...]
    ) -> None:
        super().__init__()
        graph = prepared.graph
        self.name, self.device, self.programs = graph.name, backend.device, programs
        self.inputs, self.outputs = graph.inputs, graph.outputs
        self.fixed_inputs, self.metadata = graph.fixed_inputs, graph.metadata
        self.most_bytes = backend.limits.binding_bytes
        self._backend = backend
        self._executor = Executor(prepared, backend)

    @property
    def is_lost(self) -> bool:
        return self._backend.is_lost

    def _compute(self, arrays: Mapping[str, Any], staying: Set[str]) -> Mapping[str, Any]:
        return self._executor.run(arrays, staying)

    def _release(self) -> None:
        self._executor.close()
