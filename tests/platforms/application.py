"""An application, started as a process: it runs a model, saves its outputs and reports as JSON.

It reads model.onnx and inputs.npz, and writes outputs.npz. Its argument is `workers`, as JSON.
"""

import json
import sys

import numpy as np

import shadercache as sc
from tests.compiler.witness import Witness

if __name__ == "__main__":
    witness = Witness()
    with sc.load("model.onnx", workers=json.loads(sys.argv[1])) as model:
        np.savez("outputs.npz", **model.run(dict(np.load("inputs.npz"))))
        report = {
            "driver": model.device.driver,
            "programs": len(model.programs),
            "compiled": model.stats.compiled,
            "processes": witness.processes_started,
            "driver_files": witness.driver_files(),
        }
    print(json.dumps(report))
