"""A loaded model."""

import threading
import weakref
from typing import Self

from shadercache.backends import Backend
from shadercache.compiler import LoadStats, ProgramInfo
from shadercache.device import Device
from shadercache.errors import ShaderCacheError
from shadercache.graph import Array, TensorInfo
from shadercache.planner import PreparedGraph
from shadercache.runtime.executor import Executor
from shadercache.runtime.inputs import Inputs, checked_inputs


class Model:
    """A model whose programs are all machine code in this process. `load` makes one.

    Attributes:
        inputs, outputs: The name, type and shape of each.
        programs: Every program that the model can launch, at any input shape.
        stats: How those programs arrived.
        device: Where the model runs.
    """

    def __init__(
        self,
        prepared: PreparedGraph,
        backend: Backend,
        programs: tuple[ProgramInfo, ...],
        stats: LoadStats,
    ) -> None:
        self.inputs: tuple[TensorInfo, ...] = prepared.graph.inputs
        self.outputs: tuple[TensorInfo, ...] = prepared.graph.outputs
        self.programs = programs
        self.stats = stats
        self.device: Device = backend.device
        self._name = prepared.graph.name
        self._fixed_inputs = prepared.graph.fixed_inputs
        self._lock = threading.Lock()
        self._executor = Executor(prepared, backend)
        self._release = weakref.finalize(self, self._executor.close)
        self._release.atexit = False

    def run(self, inputs: Inputs) -> dict[str, Array]:
        """Compute the outputs. This never compiles, and is safe from several threads.

        Args:
            inputs: An array for each input's name, or a bare array if there is one input.
        """
        arrays = checked_inputs(inputs, self.inputs, self._fixed_inputs)
        with self._lock:
            if not self._release.alive:
                raise ShaderCacheError(f"the model {self._name!r} is closed; load it again")
            return self._executor.run(arrays)

    def close(self) -> None:
        """Free the model's memory on the device. Its programs stay, for later loads."""
        with self._lock:
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Model {self._name!r} on {self.device.name} through {self.device.backend}>"
