"""A TFLite model on LiteRT, which hands what it can to XNNPACK."""

from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np

from shadercache.device import Device
from shadercache.errors import InputError, ModelError
from shadercache.graph import Array, TensorInfo
from shadercache.graph.tflite.names import distinct_names
from shadercache.runtime.cpu.engine import CpuEngine
from shadercache.runtime.profiling.records import KernelProfile, Profile
from shadercache.system.extras import import_extra
from shadercache.system.resources import usable_cores

_DELEGATE = "DELEGATE"


class LiteRtEngine(CpuEngine):
    def __init__(self, source: Path | bytes, name: str) -> None:
        super().__init__()
        version = import_extra("ai_edge_litert", "cpu").__version__
        interpreter = import_extra("ai_edge_litert.interpreter", "cpu").Interpreter
        file = (
            {"model_path": str(source)} if isinstance(source, Path) else {"model_content": source}
        )
        try:
            self._interpreter = interpreter(**file, num_threads=usable_cores())
            self._interpreter.allocate_tensors()
        except (RuntimeError, ValueError) as error:
            raise ModelError(f"LiteRT cannot load {name!r}: {error}") from error
        self.name, self.source = name, source
        self.device = Device("cpu", "XNNPACK", f"LiteRT {version}", software=True)
        taken = self._interpreter.get_input_details()
        given = self._interpreter.get_output_details()
        names = distinct_names((each["index"], each["name"]) for each in (*taken, *given))
        self._taken, self._given = _by_index(taken, names), _by_index(given, names)
        self.inputs, self.outputs = tuple(self._taken.values()), tuple(self._given.values())
        self._shapes = [tuple(each["shape"]) for each in taken]

    def _profile(self, arrays: Mapping[str, Array]) -> Profile:
        outputs, run = self._time_second_run(arrays)
        return self._as_profile(outputs, run, _kernels(self._interpreter, self.device))

    def _compute(self, arrays: Mapping[str, Array], staying: Set[str]) -> Mapping[str, Array]:
        interpreter = self._interpreter
        pairs = [(index, arrays[info.name]) for index, info in self._taken.items()]
        try:
            if (shapes := [x.shape for _, x in pairs]) != self._shapes:
                self._shapes = []
                for index, x in pairs:
                    interpreter.resize_tensor_input(index, x.shape)
                interpreter.allocate_tensors()
                self._shapes = shapes
            interpreter.reset_all_variables()  # On the GPU, a recurrent layer starts from zeros.
            for index, x in pairs:
                interpreter.set_tensor(index, x)
            interpreter.invoke()
        except (RuntimeError, ValueError) as error:
            raise InputError(f"LiteRT cannot run {self.name!r}: {error}") from error
        return {info.name: interpreter.get_tensor(index) for index, info in self._given.items()}

    def _release(self) -> None:
        del self._interpreter


def _kernels(interpreter: Any, device: Device) -> Iterator[KernelProfile]:
    """Describe each operator. LiteRT tells which a delegate took, but gives Python no times."""
    tensors = {
        each["index"]: TensorInfo(each["name"], np.dtype(each["dtype"]), (*each["shape"].tolist(),))
        for each in interpreter.get_tensor_details()
    }
    operators = interpreter._get_ops_details()  # LiteRT has no public list of them.
    own = [each for each in operators if each["op_name"] != _DELEGATE]
    delegates = (each for each in operators if each["op_name"] == _DELEGATE)
    delegated = {index for delegate in delegates for index in _covered_by(delegate, own)}
    for each in own:
        taken, given = (
            tuple(tensors[index] for index in each[side] if index in tensors)
            for side in ("inputs", "outputs")
        )
        names, ops = tuple(y.name for y in given[:1]), (each["op_name"],)
        program = "XNNPACK" if each["index"] in delegated else "LiteRT"
        added = sum(y.dtype.itemsize * int(np.prod(np.array(y.shape))) for y in given)
        yield KernelProfile(names, ops, program, device, taken, given, None, added)


def _covered_by(delegate: Mapping[str, Any], operators: list[Any]) -> set[int]:
    """Return the operators between the delegate's inputs and its outputs."""
    wanted, given = set(delegate["outputs"]), set(delegate["inputs"])
    covered = set()
    for each in reversed(operators):
        if not wanted.isdisjoint(each["outputs"]):
            covered.add(each["index"])
            wanted |= set(each["inputs"]) - given
    return covered


def _by_index(
    tensors: Iterable[Mapping[str, Any]], names: Mapping[int, str]
) -> dict[int, TensorInfo]:
    return {
        each["index"]: TensorInfo(
            names[each["index"]],
            np.dtype(each["dtype"]),
            tuple(None if axis < 0 else int(axis) for axis in each["shape_signature"]),
        )
        for each in tensors
    }
