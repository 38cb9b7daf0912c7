"""A model whose programs are all machine code in this process."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from shadercache.backends import Backend
from shadercache.compiler import ProgramInfo
from shadercache.planner import PreparedGraph
from shadercache.runtime.device_array import DeviceArray, padded
from shadercache.runtime.engine import Engine
from shadercache.runtime.executor import Executor

if TYPE_CHECKING:
    from shadercache.compiler.records import LoadRecord
    from shadercache.planner.explaining import Explanation
    from shadercache.runtime.profiling.records import Profile


class GpuEngine(Engine):
    records: Sequence[LoadRecord] = ()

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
        self._outline = replace(prepared, graph=replace(graph, constants={}))
        self._executor = Executor(prepared, backend)

    @property
    def is_lost(self) -> bool:
        return self._backend.is_lost

    def plan_ahead(self) -> None:
        """Do the planning of the first run now, if the model's shapes are fixed."""
        self._executor.plan_ahead()

    def bind_ahead(self) -> None:
        """Give that plan its buffers. The programs must be built."""
        self._executor.bind_ahead()

    def explain(self) -> Explanation:
        from shadercache.planner.explaining import explain_prepared

        return explain_prepared(self._outline, self._backend.target)

    def _profile(self, arrays: Mapping[str, Any]) -> Profile:
        from shadercache.runtime.profiling.gpu import profile_gpu

        with self._backend.synchronised():
            return profile_gpu(self._executor, _padded(arrays), self.records, self.load_marks)

    def _compute(self, arrays: Mapping[str, Any], staying: Set[str]) -> Mapping[str, Any]:
        with self._backend.synchronised():
            return self._executor.run(_padded(arrays), staying)

    def _compute_only(
        self, wanted: Sequence[str], arrays: Mapping[str, Any], staying: Set[str]
    ) -> Mapping[str, Any]:
        with self._backend.synchronised():
            return self._executor.run(_padded(arrays), staying, frozenset(wanted))

    def _release(self) -> None:
        self._executor.close()


def _padded(arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name: padded(x) if isinstance(x, DeviceArray) else x for name, x in arrays.items()}
