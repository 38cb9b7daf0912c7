"""The models of a command that takes several: finding them, and going on after a refusal."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from shadercache.cli.output import print_notice
from shadercache.errors import ModelError, UnsupportedModelError

T = TypeVar("T")

REFUSALS = (ModelError, UnsupportedModelError)
_SUFFIXES = (".onnx", ".tflite")


def find_models(paths: Iterable[Path]) -> list[Path]:
    """Return the files, with each folder replaced by the models at any depth in it."""
    models = []
    for path in paths:
        found = sorted(_models_in(path)) if os.path.isdir(path) else [path]  # noqa: PTH112
        if not found:
            raise ModelError(f"the folder {str(path)!r} holds no .onnx or .tflite file")
        models += found
    return list(dict.fromkeys(models))


def for_each_model(models: Sequence[Path], action: Callable[[Path], T]) -> dict[Path, T]:
    """Return the results. Among several models, one that is refused is reported and left out."""
    results = {}
    for model in models:
        try:
            results[model] = action(model)
        except REFUSALS as error:
            if len(models) == 1:
                raise
            print_notice("error", f"{model}: {error}")
    return results


def _models_in(folder: Path) -> Iterator[Path]:
    """Hidden names and virtual environments are passed over: packages bring test models."""

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".") and not Path(parent, name, "pyvenv.cfg").exists()
        ]
        names = (name for name in files if not name.startswith("."))
        yield from (Path(parent, name) for name in names if name.lower().endswith(_SUFFIXES))
