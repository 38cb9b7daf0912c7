"""The standard `onnx.backend` interface. Pass this module wherever a backend is wanted."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from shadercache.errors import DeviceError, InputError, ModelError, UnsupportedModelError
from shadercache.graph import Array, ModelSource, read_model
from shadercache.onnxruntime.session import InferenceSession
from shadercache.planner.preparing import prepare as prepare_graph

__all__ = ["is_compatible", "prepare", "run", "run_model", "run_node", "supports_device"]


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs = [each.name for each in session.get_inputs()]
        self._outputs = base.namedtupledict("Outputs", [y.name for y in session.get_outputs()])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name, for a list, a dict or a single array."""
        return self._outputs(*self._session.run(None, _by_name(self._inputs, inputs)))


class Backend(base.Backend):
    """Of the keywords, those of `shadercache.load` are passed on to it."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """ONNX knows "CPU" and "CUDA". Inputs and outputs are in the CPU's memory."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: ModelSource, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether every operator and type is supported. This opens no device."""
        try:
            prepare_graph(read_model(model))
        except (ModelError, UnsupportedModelError):
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: ModelSource, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise DeviceError(
                f'the device must be "CPU", where the arrays are, not {device!r}; '
                "SHADERCACHE_DEVICE chooses the GPU"
            )
        # ONNX's test runner sends its tolerances along.
        options = {name: x for name, x in kwargs.items() if name not in ("rtol", "atol")}
        return BackendRep(InferenceSession(model, **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        opset = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        given = _by_name([name for name in node.input if name], inputs)
        arrays = {name: np.asarray(x) for name, x in given.items()}
        return cls.run_model(_model_of(node, arrays, opset), arrays, device, **kwargs)


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(arrays) != len(names):
        raise InputError(f"the model takes the inputs {names}, but was given {len(arrays)}")
    return dict(zip(names, arrays, strict=True))


def _model_of(node: onnx.NodeProto, arrays: Mapping[str, Array], opset: int) -> onnx.ModelProto:
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    graph = helper.make_graph([node], node.op_type, inputs, outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    try:
        return onnx.shape_inference.infer_shapes(model, strict_mode=True)
    except onnx.shape_inference.InferenceError as error:
        raise InputError(f"the inputs do not suit the {node.op_type} node: {error}") from error


is_compatible, supports_device = Backend.is_compatible, Backend.supports_device
prepare, run_node = Backend.prepare, Backend.run_node
run = run_model = Backend.run_model
