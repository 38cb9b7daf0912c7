"""Runs a shader of a test's own making, once."""

import numpy as np

from shadercache.backends import open_backend
from shadercache.device import Launch, Shader


def dispatch(backend, wgsl, parameters, words):
    """Binding 0 holds `parameters`. Returns the `words` that the shader leaves in binding 1."""
    gpu = open_backend(backend)
    shader = Shader("test", wgsl, len(parameters), writable=(True,))
    gpu.build(shader)
    results = gpu.allocate(4 * words)
    recording = gpu.record([Launch(shader, (results,), parameters, workgroups=1)])
    (content,) = gpu.run(recording, [], [(results, 4 * words)])
    return np.frombuffer(content, np.uint32).copy()
