"""Describes the public interface of whichever shadercache is imported, by looking and by using it.

`python -m tests.released.interface MODEL` prints what its functions and commands return.
"""

import ast
import contextlib
import dataclasses
import inspect
import io
import json
import os
import re
import sys
from collections.abc import Mapping
from enum import Enum
from pathlib import Path

import numpy as np
import typer

import shadercache as sc
import shadercache.onnxruntime as ort
from shadercache.cli import main
from shadercache.cli.app import app

X = np.linspace(-1, 1, 8, dtype=np.float32).reshape(2, 4)
KERNEL = sc.Kernel(
    "fn run(i: i32) { y[i] = 2.0 * x[i]; }", name="double", reads={"x": "f32"}, writes={"y": "f32"}
)
# The library alone makes instances of the other classes.
_CONSTRUCTED = (
    *("Cache", "Device", "DeviceArray", "Kernel"),
    *("InferenceSession", "IOBinding", "RunOptions", "SessionOptions"),
)
_PROTOCOLS = ("__await__", "__bool__", "__call__", "__enter__", "__exit__")
# The keys of these JSON objects are data, such as the names of a model's nodes.
_TABLES = ("folded", "load_ms", "misses_by_reason", "variant")


def names():
    """Each public name and member. A function has its parameters, and an error its bases."""
    found = {}
    for module in (sc, ort):
        for name in (*module.__all__, "__version__"):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            is_called = inspect.isfunction(value) or name in _CONSTRUCTED
            found[path] = _parameters(value) if is_called else None
            if inspect.isclass(value):
                found |= {f"{path}.{name}": each for name, each in _members(value).items()}
                bases = (base.__name__ for base in value.__mro__[1:])
                found |= {f"{path}({x})": None for x in bases if x.endswith(("Error", "dict"))}
    return found


def _members(kind):
    if issubclass(kind, Enum):
        return dict.fromkeys(f"{each.name}={each.value}" for each in kind)
    found = dict.fromkeys(getattr(kind, "__dataclass_fields__", ()))
    for base in reversed(kind.__mro__):
        for name in vars(base) if base.__module__.startswith("shadercache") else ():
            member = getattr(kind, name, None)
            found[name] = _parameters(member) if inspect.isfunction(member) else None
    return {name: each for name, each in found.items() if name[0] != "_" or name in _PROTOCOLS}


def _parameters(function):
    """The signature as it is written, without its annotations."""
    signature = inspect.signature(function)
    plain = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(plain))


def commands():
    """Each command, with its positional arguments and every spelling of its options."""
    group, found = typer.main.get_command(app), set()
    for name, command in {"shadercache": group, **group.commands}.items():
        found.add(name)
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        found.update(f"{name} argument {place}" for place, _ in enumerate(arguments, 1))
        for option in (each for each in command.params if each not in arguments):
            spellings = (*option.opts, *option.secondary_opts)
            found.update(f"{name} {x}{'' if option.is_flag else ' VALUE'}" for x in spellings)
    return sorted(found)


def variables():
    """The environment variables that the code, and not only its prose, names."""
    trees = (ast.parse(path.read_bytes()) for path in Path(sc.__file__).parent.rglob("*.py"))
    texts = {str(x.value) for tree in trees for x in ast.walk(tree) if isinstance(x, ast.Constant)}
    return sorted(text for text in texts if re.fullmatch("SHADERCACHE_[A-Z_]+", text))


def results(model):
    """The kind of value at each path, such as `ls[].name`, into what a call or command returns."""
    found = {}
    for name, value in (*_library_results(model), *_command_results(model)):
        _walk(value, name, found)
    return found


def _library_results(model):
    cache, remote, seen = sc.Cache("library"), Path("remote").absolute().as_uri(), []
    options = {"cache_dir": cache.folder, "workers": 0}
    yield "Cache()", cache
    yield "Cache.check()", cache.check(model)
    yield "precompile()", sc.precompile(model, **options)
    loaded = sc.load(model, progress=seen.append, **options)
    yield "load()", loaded
    yield "Progress", seen
    yield "Model.run()", loaded.run(X)
    yield "Model.profile()", loaded.profile(X)
    yield "Model.explain()", loaded.explain()
    yield "Kernel()", KERNEL
    yield "Kernel.load()", KERNEL.load(**options)
    yield "DeviceArray()", sc.DeviceArray(X, loaded.device)
    yield "verify()", sc.verify(model, tolerance=0, **options)
    yield "devices()", sc.devices()
    yield "doctor()", sc.doctor()
    for method in ("models", "programs", "stats", "fsck"):
        yield f"Cache.{method}()", getattr(cache, method)()
    yield "Cache.export_bundle()", cache.export_bundle("library.zip")
    yield "Cache.push()", cache.push(remote=remote)
    yield "Cache.prune()", cache.prune(max_size=0)
    yield "Cache.import_bundle()", cache.import_bundle("library.zip")
    yield "Cache.clear()", cache.clear()
    yield "Cache.pull()", cache.pull(remote=remote)
    session = ort.InferenceSession(model)
    yield "InferenceSession.get_inputs()", session.get_inputs()
    yield "InferenceSession.get_modelmeta()", session.get_modelmeta()
    yield "SessionOptions()", ort.SessionOptions()
    yield "RunOptions()", ort.RunOptions()


def _command_results(model):
    program = sc.Cache().programs()[0].name
    os.environ["SHADERCACHE_REMOTE"] = Path("remote").absolute().as_uri()
    for line in (
        *("precompile MODEL", "check MODEL", "run MODEL", "profile MODEL", "explain MODEL"),
        *("verify MODEL --tolerance 0", "ls", "ls --programs", "show MODEL", "show PROGRAM"),
        *("show PROGRAM --source", "stats", "fsck", "export bundle.zip", "push"),
        *("prune --max-size 0", "import bundle.zip", "clear", "pull", "doctor", "demo MODEL"),
    ):
        words = ({"MODEL": model, "PROGRAM": program}.get(word, word) for word in line.split())
        sys.argv = ["shadercache", *words, "--json"]
        printed = io.TextIOWrapper(io.BytesIO(), "utf-8")
        with contextlib.redirect_stdout(printed), contextlib.suppress(SystemExit):
            main()
        yield f"`{line}`", json.loads(printed.buffer.getvalue())


def _walk(value, path, found):
    is_ours = any(kind.__module__.startswith("shadercache") for kind in type(value).__mro__)
    if is_ours and not isinstance(value, Enum):
        found[path] = "object"
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        for name in {*dir(value), *(field.name for field in fields)}:
            if name[0] != "_" and hasattr(value, name) and not callable(x := getattr(value, name)):
                _walk(x, f"{path}.{name}", found)
    elif isinstance(value, Mapping):
        found[path] = "mapping"
        if path.startswith("`") and not path.endswith(_TABLES):
            for name, member in value.items():
                _walk(member, f"{path}.{name}", found)
    elif isinstance(value, list | tuple):
        found[path] = "sequence"
        for member in value or [None]:
            _walk(member, f"{path}[]", found)
    elif value is None:
        found.setdefault(path, None)
    else:
        kinds = {bool: "flag", int: "number", float: "number", str: "text"}
        found[path] = next((kinds[kind] for kind in kinds if isinstance(value, kind)), "other")


if __name__ == "__main__":
    print(json.dumps(results(sys.argv[1])))
