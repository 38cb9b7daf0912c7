"""Stand-ins for the parts of ONNX Runtime's interface that shadercache lacks."""

from collections.abc import Callable
from typing import NoReturn

from shadercache.errors import UnsupportedModelError

TOOLS = ("datasets", "quantization", "tools", "transformers")
"""The real package's subpackages that are written in Python."""

NO_SPARSE_TENSORS = "every tensor is dense here"
NO_VECTORS = "use `run_with_iobinding` and `get_outputs`"
NO_PROVIDERS = "there are no execution providers here, and `backend` and `device` choose the GPU"
NO_ALLOCATORS = 'there are no allocators here, and a value is on "cpu" or on the GPU'
NO_COMPILED_MODELS = "`shadercache precompile` and bundles take the place of compiled models"
NO_ADAPTERS = "merge the adapter into the model"

# Why a name of the real package is absent, by how it starts.
_ABSENT = {
    ("AdapterFormat", "LoraAdapter"): NO_ADAPTERS,
    ("ModelCompiler", "ModelPackage", "OrtCompileApi", "OrtEpContext"): NO_COMPILED_MODELS,
    ("OrtAllocator", "OrtArena", "OrtDevice", "OrtMem", "create_and_register"): NO_ALLOCATORS,
    ("OrtEp", "OrtHardware", "get_ep_", "register_execution", "unregister_exec"): NO_PROVIDERS,
    ("OrtExternalInitializer",): "save the weights with the model",
    ("OrtSparse", "SparseTensor"): NO_SPARSE_TENSORS,
    ("OrtSyncStream",): "runs keep their order, so there are no streams",
    ("set_default_logger_callback",): "messages go to the `shadercache` logger",
    TOOLS: "it comes from the real package, so install that, and call `install()`",
}


def absence(name: str) -> str:
    reason = next((f": {why}" for starts, why in _ABSENT.items() if name.startswith(starts)), "")
    return f"this is shadercache's stand-in for ONNX Runtime, which has no {name!r}{reason}"


def ignored(*arguments: object, **keywords: object) -> None:
    """Accepted for ONNX Runtime's sake. It has no meaning here."""


def refused(feature: str, advice: str) -> Callable[..., NoReturn]:
    """A function or method that would change the results if it were ignored."""

    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        raise refusal(feature, advice)

    return refuse


def refusal(feature: str, advice: str) -> UnsupportedModelError:
    return UnsupportedModelError(f"shadercache does not support ONNX Runtime's {feature}; {advice}")
