"""What AMD's compiler says of each program in the catalogue, under `RADV_DEBUG=shaderstats`."""

import os
import re
import sys
import tempfile

from shadercache.backends import open_backend
from shadercache.programs import catalogue


def register_counts() -> dict[str, dict[str, int]]:
    gpu, counts = open_backend("wgpu"), {}
    with tempfile.TemporaryFile("w+") as log:
        # The driver writes to the descriptor. Python's own errors must still reach the caller.
        sys.stderr = os.fdopen(os.dup(2), "w")
        os.dup2(log.fileno(), 2)
        for shader in catalogue(gpu.target):
            start = log.tell()
            gpu.build(shader)
            log.seek(start)
            found = re.findall(r"^([\w ]+): (\d+)$", log.read(), re.MULTILINE)
            counts[shader.name] = {name: int(value) for name, value in found}
    return counts
