"""Counting compiles by the files that the driver writes, whatever shadercache itself reports."""

from typing import Any
from unittest.mock import patch

import numpy as np

import shadercache
from shadercache.backends import driver_folder, open_backend
from tests.backends.tiny_shaders import ADD
from tests.compiler.witness import Witness


def watch(model_file: str, backend: Any, cache_dir: str, files: list[str]) -> dict[str, int]:
    witness = Witness()

    def written() -> int:
        driver_folder(backend).take()  # waits for the driver's writing threads
        return int(witness.driver_files())

    # With no workers, whatever the cache lacks is compiled where the witness can see it.
    model = shadercache.load(model_file, backend=backend, cache_dir=cache_dir, workers=0)
    loaded, gpu = written(), open_backend(backend)
    with patch.object(gpu, "record", wraps=gpu.record) as record:
        for file in files:
            model.run(dict(np.load(file)))
    ran = written()
    gpu.build(ADD)
    launches = [launch for call in record.call_args_list for launch in call.args[0]]
    return {
        "during_load": loaded,
        "during_runs": ran - loaded,
        "control": written() - ran,
        "shapes": len(files),
        "programs": len(model.programs),
        "pairs": len({(launch.shader.name, launch.parameters) for launch in launches}),
    }
