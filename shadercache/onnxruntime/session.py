"""`InferenceSession`: a `Model` behind ONNX Runtime's methods."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from shadercache.errors import InputError, ModelError, ShaderCacheError
from shadercache.onnxruntime.descriptions import ModelMetadata, NodeArg, metadata_of, node_arg_of
from shadercache.onnxruntime.exceptions import InvalidModelError, MissingModelError
from shadercache.onnxruntime.options import RunOptions, SessionOptions
from shadercache.onnxruntime.stand_ins import ignored
from shadercache.onnxruntime.values import IOBinding, OrtValue
from shadercache.runtime.loading import load

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from shadercache.graph import Array, ModelSource
    from shadercache.runtime.model import Model

PROVIDER, CPU_PROVIDER = "ShaderCacheExecutionProvider", "CPUExecutionProvider"


class InferenceSession:
    """Loads a model as `shadercache.load` does, and passes on any keywords that are `load`'s."""

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: SessionOptions | None = None,
        providers: object = None,
        provider_options: object = None,
        *,
        enable_fallback: object = None,
        disabled_optimizers: object = None,
        read_config_from_model: object = None,
        **keywords: Any,
    ) -> None:
        # ONNX Runtime's own options may hold weights or operators, and do not say whether they do.
        if not isinstance(sess_options, SessionOptions | None):
            kind = type(sess_options)
            raise TypeError(
                "sess_options must be a shadercache.onnxruntime.SessionOptions, "
                f"not {kind.__module__}.{kind.__name__}"
            )
        self._sess_options = sess_options or SessionOptions()
        self._axes = dict(self._sess_options._axes)
        self._loaded = _load(path_or_bytes, keywords)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike | OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """The named outputs in the order given, or else all of them in the model's order."""
        names = self._selected(output_names)
        if run_options and run_options.terminate:
            raise ShaderCacheError(
                "the run did not start, because its options have `terminate` set"
            )
        outputs = self._loaded.run(
            {name: x.numpy() if isinstance(x, OrtValue) else x for name, x in input_feed.items()}
        )
        return [outputs[name] for name in names]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(y) for y in self.run(output_names, input_dict_ort_values, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._outputs:
            raise InputError("no output is bound; call `bind_output` first")
        iobinding._receive(self.run(list(iobinding._outputs), iobinding._inputs, run_options))

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg_of(info, self._axes) for info in self._loaded.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg_of(info, self._axes) for info in self._loaded.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: loading builds every initialiser into the weights."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return metadata_of(self._loaded._engine().metadata)

    def get_providers(self) -> list[str]:
        on_cpu = self._loaded.device.backend == "cpu"
        return [CPU_PROVIDER if on_cpu else PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {provider: {} for provider in self.get_providers()}

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def end_profiling(self) -> str:
        """The name of the trace file. None is written."""
        return ""

    set_providers = disable_fallback = enable_fallback = ignored

    def _selected(self, names: Sequence[str] | None) -> Sequence[str]:
        if isinstance(names, str):
            raise TypeError(f"output_names must be a list or None; did you mean [{names!r}]?")
        offered = [info.name for info in self._loaded.outputs]
        if unknown := [name for name in names or () if name not in offered]:
            raise InputError(f"the model has the outputs {offered}, but was asked for {unknown}")
        return names or offered


def _load(model: ModelSource, keywords: Mapping[str, Any]) -> Model:
    """ONNX Runtime ignores a keyword that it does not know, so applications have such mistakes."""
    known = inspect.signature(load).parameters.keys() - {"model"}
    if unknown := sorted(keywords.keys() - known):
        logging.getLogger("shadercache").warning("InferenceSession ignores %s", ", ".join(unknown))
    try:
        return load(model, **{name: keywords[name] for name in known & keywords.keys()})
    except ModelError as error:
        is_missing = isinstance(error.__cause__, FileNotFoundError)
        raise (MissingModelError if is_missing else InvalidModelError)(*error.args) from error
