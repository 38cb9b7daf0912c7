"""`InferenceSession`: a `Model` behind ONNX Runtime's methods."""

from __future__ import annotations

import inspect
import logging
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from shadercache.errors import InputError, ModelError, ShaderCacheError, TooLargeError
from shadercache.onnxruntime.binding import IOBinding
from shadercache.onnxruntime.descriptions import ModelMetadata, NodeArg, metadata_of, node_arg_of
from shadercache.onnxruntime.exceptions import InvalidModelError, MissingModelError
from shadercache.onnxruntime.options import RunOptions, SessionOptions
from shadercache.onnxruntime.stand_ins import (
    NO_ALLOCATORS,
    NO_PROVIDERS,
    NO_VECTORS,
    ignored,
    refused,
)
from shadercache.onnxruntime.values import OrtValue
from shadercache.runtime.loading import allows_compiling, load
from shadercache.runtime.settings import chosen_fallback

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from shadercache.graph import Array, ModelSource
    from shadercache.runtime.model import Model

PROVIDER, CPU_PROVIDER = "ShaderCacheExecutionProvider", "CPUExecutionProvider"

_LOAD_OPTIONS = inspect.signature(load).parameters.keys() - {"model"}
_load_defaults: dict[str, Any] = {}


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
        # Private in ONNX Runtime, but libraries read it.
        self._model_path = (
            os.fspath(path_or_bytes) if isinstance(path_or_bytes, str | os.PathLike) else None
        )

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike | OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """The named outputs in the order given, or else all of them in the model's order."""
        if isinstance(output_names, str):
            raise TypeError(
                f"output_names must be a list or None; did you mean [{output_names!r}]?"
            )
        names = list(output_names or ())
        outputs = self._run(names or None, input_feed, run_options)
        return [outputs[name] for name in names or outputs]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike | OrtValue],
        callback: Callable[[list[Array], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Run on a new thread, which calls `callback(outputs, user_data, error_message)`."""

        def run(feed: Mapping[str, ArrayLike | OrtValue]) -> None:
            try:
                outputs, message = self.run(output_names, feed, run_options), ""
            except Exception as error:  # noqa: BLE001 - the caller waits for the callback
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=run, args=[dict(input_feed)], name="shadercache-run").start()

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
        names, feed = list(iobinding._outputs), iobinding._inputs
        iobinding._receive(self._run(names, feed, run_options, iobinding._outputs_on_gpu()))

    create_ortvalue_from_shape_and_type = OrtValue.ortvalue_from_shape_and_type

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg_of(info, self._axes) for info in self._loaded.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg_of(info, self._axes) for info in self._loaded.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: loading builds every initialiser into the weights."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return metadata_of(self._loaded.metadata)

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

    def get_profiling_start_time_ns(self) -> int:
        return 0

    def get_tuning_results(self) -> list[object]:
        return []

    set_providers = disable_fallback = enable_fallback = ignored
    set_ep_dynamic_options = set_tuning_results = release_captured_graph = ignored
    get_input_epdevices = refused("get_input_epdevices", NO_PROVIDERS)
    get_provider_graph_assignment_info = refused(
        "get_provider_graph_assignment_info", "`shadercache explain` says what runs each node"
    )
    get_input_memory_infos = refused("get_input_memory_infos", NO_ALLOCATORS)
    get_output_memory_infos = refused("get_output_memory_infos", NO_ALLOCATORS)
    run_with_ortvaluevector = refused("run_with_ortvaluevector", NO_VECTORS)

    def _run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, ArrayLike | OrtValue],
        options: RunOptions | None,
        on_gpu: Sequence[str] = (),
    ) -> Mapping[str, Any]:
        """The outputs in `on_gpu` stay there, unless the CPU answers."""
        if options and options.terminate:
            raise ShaderCacheError(
                "the run did not start, because its options have `terminate` set"
            )
        model, device = self._loaded, self._loaded.device
        inputs: dict[str, Any] = dict(feed)
        if values := {name: x for name, x in feed.items() if isinstance(x, OrtValue)}:
            types = {info.name: info.dtype for info in model.inputs}
            inputs |= {name: x._as_input(device, types.get(name)) for name, x in values.items()}
        if on_gpu and device.backend != "cpu":
            with suppress(TooLargeError):  # A fallback answers only a run that keeps nothing there.
                return model.run(inputs, outputs=names, on_device=on_gpu)
        return model.run(inputs, outputs=names)


def set_load_defaults(options: Mapping[str, Any]) -> None:
    """Check and keep `install`'s options. A mistake must not wait for some library's session."""
    if unknown := sorted(options.keys() - _LOAD_OPTIONS):
        raise TypeError(f"install takes the options {sorted(_LOAD_OPTIONS)}, not {unknown}")
    allows_compiling(options.get("on_miss", "compile"))
    chosen_fallback(options.get("fallback"))
    _load_defaults.clear()
    _load_defaults.update(options)


def _load(model: ModelSource, keywords: Mapping[str, Any]) -> Model:
    """ONNX Runtime ignores a keyword that it does not know, so applications have such mistakes."""
    if unknown := sorted(keywords.keys() - _LOAD_OPTIONS):
        logging.getLogger("shadercache").warning("InferenceSession ignores %s", ", ".join(unknown))
    given = {name: keywords[name] for name in _LOAD_OPTIONS & keywords.keys()}
    try:
        return load(model, **_load_defaults | given)
    except ModelError as error:
        is_missing = isinstance(error.__cause__, FileNotFoundError)
        raise (MissingModelError if is_missing else InvalidModelError)(*error.args) from error
