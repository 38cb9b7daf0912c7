"""What a `Model` delegates to: a model that is open on one device."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping

from shadercache.compiler.records import LoadStats, ProgramInfo
from shadercache.device import Device
from shadercache.errors import ShaderCacheError
from shadercache.graph import Array, TensorInfo
from shadercache.graph.model import Metadata
from shadercache.runtime.inputs import Inputs, checked_inputs


class Outputs(dict[str, Array]):
    """Arrays by output name, and the `device` that computed them."""

    device: Device

    @property
    def backend(self) -> str:
        return self.device.backend


class Engine(ABC):
    name: str
    device: Device
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    fixed_inputs: tuple[str, ...] = ()
    most_bytes = math.inf
    """In one input."""
    metadata = Metadata()
    programs: tuple[ProgramInfo, ...] = ()
    stats = LoadStats()

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._closed = False

    @property
    def is_lost(self) -> bool:
        """Whether its device has failed for good."""
        return False

    def run(self, inputs: Inputs) -> Outputs:
        arrays = checked_inputs(inputs, self.inputs, self.fixed_inputs, self.most_bytes)
        with self._lock:
            if self._closed:
                raise ShaderCacheError(f"the model {self.name!r} is closed; load it again")
            outputs = Outputs(self._compute(arrays))
        outputs.device = self.device
        return outputs

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._release()

    @abstractmethod
    def _compute(self, arrays: Mapping[str, Array]) -> Mapping[str, Array]: ...

    @abstractmethod
    def _release(self) -> None: ...
