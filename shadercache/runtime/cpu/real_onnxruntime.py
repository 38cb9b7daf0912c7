"""Imports ONNX Runtime itself, which the drop-in module may have displaced."""

import builtins
import sys
import threading
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ExtensionFileLoader, PathFinder
from importlib.util import module_from_spec, resolve_name
from typing import Any

from shadercache.system.extras import import_extra, missing_extra

_PACKAGE = "onnxruntime"
_importing = threading.Lock()
_imported_earlier: list[Any] = []


def real_onnxruntime() -> Any:
    """Return ONNX Runtime, even after `shadercache.onnxruntime.install()` has taken its name."""
    found = import_extra(_PACKAGE, "cpu")
    if found.__name__ == _PACKAGE:
        return found
    with _importing:
        return _imported_earlier[0] if _imported_earlier else _import_displaced()


def keep_if_imported() -> None:
    """Keep the package before it is displaced, as its native module cannot be loaded twice."""
    if (found := sys.modules.get(_PACKAGE)) and found.__name__ == _PACKAGE:
        _imported_earlier.append(found)


def real_folders() -> list[str]:
    """Return where the real package is, if it is installed, without importing it."""
    spec = PathFinder.find_spec(_PACKAGE)
    return list(spec.submodule_search_locations or ()) if spec else []


@cache
def _import_displaced() -> Any:
    try:
        return _PrivateImporter().module(_PACKAGE)
    except ModuleNotFoundError as error:
        raise missing_extra(error.name or _PACKAGE, "cpu") from error


class _PrivateImporter:
    """Lets the package's modules find each other outside `sys.modules`.

    The names there are never given back, even briefly: another thread might import one just then.
    """

    def __init__(self) -> None:
        self._modules: dict[str, Any] = {}

    def module(self, name: str) -> Any:
        parent_name, _, child = name.rpartition(".")
        parent = self.module(parent_name) if parent_name else None
        if name in self._modules:
            return self._modules[name]
        spec = PathFinder.find_spec(name, parent and parent.__path__)
        if not (spec and spec.loader):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if isinstance(spec.loader, ExtensionFileLoader):
            spec.name = f"real_{name}"  # It may enter itself in `sys.modules`.
        module = self._modules[name] = module_from_spec(spec)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        spec.loader.exec_module(module)
        if parent:
            setattr(parent, child, module)
        return module

    def _import(
        self,
        name: str,
        scope: Any = None,
        local_scope: Any = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> Any:
        name = resolve_name("." * level + name, scope["__package__"]) if level else name
        if name.partition(".")[0] != _PACKAGE:
            return __import__(name, fromlist=fromlist)
        module = self.module(name)
        for member in fromlist or ():
            if hasattr(module, "__path__") and not hasattr(module, member):
                self.module(f"{name}.{member}")
        return module if fromlist else self.module(_PACKAGE)
