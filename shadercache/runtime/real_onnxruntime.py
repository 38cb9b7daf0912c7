"""Imports ONNX Runtime itself, which the drop-in module may have displaced."""

import sys
import threading
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

from shadercache.extras import import_extra, missing_extra

_importing = threading.Lock()


def real_onnxruntime() -> Any:
    """Even after `shadercache.onnxruntime.install()` has taken its name."""
    found = import_extra("onnxruntime", "cpu")
    if found.__name__ == "onnxruntime":
        return found
    with _importing:
        return _import_displaced()


@cache
def _import_displaced() -> Any:
    """The name is never given back, even briefly: another thread might import it just then."""
    spec = PathFinder.find_spec("onnxruntime")
    if spec is None:
        raise missing_extra("onnxruntime", "cpu")
    # The package imports all that it offers from this one, which is then found by its full name.
    if "onnxruntime.capi" not in sys.modules:
        inner = PathFinder.find_spec("onnxruntime.capi", spec.submodule_search_locations)
        assert inner
        sys.modules[inner.name] = _executed(inner)
    package: Any = _executed(spec)
    package.capi = sys.modules["onnxruntime.capi"]
    return package


def _executed(spec: ModuleSpec) -> ModuleType:
    module = module_from_spec(spec)
    assert spec.loader
    spec.loader.exec_module(module)
    return module
