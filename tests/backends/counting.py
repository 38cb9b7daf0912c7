"""A run of any length whose answer shows that every launch ran, and a way to watch a backend."""

import numpy as np

from tests.backends.tiny_shaders import add


class Counter:
    """An even number of launches, each of which adds `step` to what the last one wrote."""

    def __init__(self, gpu, launches, step=1):
        self._gpu = gpu
        self._x, y, self.zero = (gpu.allocate(16) for _ in range(3))
        pair = [add(y, self._x, self.zero, 1, step), add(self._x, y, self.zero, 1, step)]
        self.recording = gpu.record(pair * (launches // 2))

    def run(self):
        writes = [(buffer, np.zeros(4, np.float32)) for buffer in (self._x, self.zero)]
        (total,) = self._gpu.run(self.recording, writes, [(self._x, 4)])
        return np.frombuffer(total, np.float32).item()


def spy(monkeypatch, owner, name, before=lambda *_: None):
    """Return a list that receives the arguments of each call. The real function still runs."""
    calls, real = [], getattr(owner, name)

    def watched(*arguments):
        calls.append(arguments)
        before(*arguments)
        return real(*arguments)

    monkeypatch.setattr(owner, name, watched)
    return calls
