"""One start of an application: `node.py MODEL STATEMENT`. It prints JSON, and warns on stderr."""

import json
import logging
import sys
from dataclasses import asdict

import numpy as np

import shadercache as sc
from tests.compiler.witness import Witness

logging.basicConfig()
exec(sys.argv[2])
witness = Witness()
with sc.load(sys.argv[1], workers=0) as model:
    (answer,) = model.run(np.ones((1, 3), np.float32)).values()
    report = {
        "answer": answer[0].tolist(),
        "stats": asdict(model.stats),
        "driver_files": witness.driver_files(),
        "modules": sorted(sys.modules),
    }
print(json.dumps(report))
