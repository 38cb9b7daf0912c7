"""What a `Model` delegates to: a model that is open on one device."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from shadercache.compiler.records import LoadStats, ProgramInfo
from shadercache.device import Device
from shadercache.errors import InputError, ShaderCacheError
from shadercache.graph import Array, TensorInfo
from shadercache.graph.model import Metadata
from shadercache.runtime.inputs import (
    Inputs,
    OnDevice,
    check_devices,
    checked_inputs,
    chosen_outputs,
    wanted_outputs,
)

if TYPE_CHECKING:
    import typing_extensions

    from shadercache.planner.explaining import Explanation
    from shadercache.runtime.profiling.records import Profile

    ArrayT = typing_extensions.TypeVar("ArrayT", default=Array)
else:
    ArrayT = TypeVar("ArrayT")  # `default` needs Python 3.13.

T = TypeVar("T")


class Outputs(dict[str, ArrayT]):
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
    load_marks: Sequence[tuple[str, float]] = ()
    """When loading started, and then when each phase ended, by `time.perf_counter`."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._closed = self._busy = False

    @property
    def is_lost(self) -> bool:
        """Whether its device has failed for good."""
        return False

    def run(
        self, inputs: Inputs, on_device: OnDevice = False, outputs: Collection[str] | None = None
    ) -> Outputs[Any]:
        arrays = self._checked(inputs)
        names = [output.name for output in self.outputs]
        wanted = wanted_outputs(outputs, names)
        staying = chosen_outputs(on_device, wanted)
        if staying and self.device.backend == "cpu":
            raise InputError(
                f"the model {self.name!r} runs on the CPU, so its outputs cannot stay on a device; "
                "if that is its fallback, ask for this only once the model is `ready`"
            )
        compute = (
            self._compute if len(wanted) == len(names) else partial(self._compute_only, wanted)
        )
        computed = self._exclusively(lambda: compute(arrays, staying))
        results = Outputs({name: computed[name] for name in wanted})
        results.device = self.device
        return results

    def profile(self, inputs: Inputs) -> Profile:
        arrays = self._checked(inputs)
        return self._exclusively(lambda: self._profile(arrays))

    @abstractmethod
    def explain(self) -> Explanation: ...

    def close(self) -> None:
        """From a signal handler that has interrupted a run, this takes effect as the run ends."""
        with self._lock:
            if not self._closed:
                self._closed = True
                if not self._busy:
                    self._release()

    def _checked(self, inputs: Inputs) -> Mapping[str, Any]:
        arrays = checked_inputs(inputs, self.inputs, self.fixed_inputs, self.most_bytes)
        check_devices(arrays, self.device)
        return arrays

    def _exclusively(self, action: Callable[[], T]) -> T:
        with self._lock:
            if self._busy:
                raise ShaderCacheError(
                    f"the model {self.name!r} was used by a signal handler in the middle of a run"
                )
            was_closed = self._closed
            try:
                self._busy = True
                if self._closed:
                    raise ShaderCacheError(f"the model {self.name!r} is closed; load it again")
                return action()
            finally:
                self._busy = False
                if self._closed and not was_closed:
                    self._release()

    def _compute_only(
        self, wanted: Sequence[str], arrays: Mapping[str, Any], staying: Set[str]
    ) -> Mapping[str, Any]:
        """Compute at least the outputs in `wanted`."""
        return self._compute(arrays, staying)

    @abstractmethod
    def _profile(self, arrays: Mapping[str, Any]) -> Profile: ...

    @abstractmethod
    def _compute(self, arrays: Mapping[str, Any], staying: Set[str]) -> Mapping[str, Any]:
        """The outputs named in `staying` are `DeviceArray`s."""

    @abstractmethod
    def _release(self) -> None: ...
