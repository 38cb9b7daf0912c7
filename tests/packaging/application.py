"""A user's program: `application.py BACKEND MODEL...` runs each model on ones, and prints JSON."""

import json
import sys

import numpy as np

import shadercache as sc


def outcome(path, backend):
    with sc.load(path, backend=backend) as model:
        outputs = model.run({x.name: np.ones(x.shape, x.dtype) for x in model.inputs})
        return {
            "outputs": [y.tolist() for y in outputs.values()],
            "programs": len(model.programs),
            "compiled": model.stats.compiled,
        }


if __name__ == "__main__":
    backend, *paths = sys.argv[1:]
    print(json.dumps([outcome(path, backend) for path in paths]))
