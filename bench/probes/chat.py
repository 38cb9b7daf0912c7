"""Greedy decoding with a key-value cache, and the time at which each token arrives."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from bench.probes.runtimes import BACKENDS, Run, open_runtime
from bench.probes.timing import memory

Shapes = Mapping[str, Sequence[int]]


def time_tokens(
    runtime: str, model: str, prompt: list[int], empty: Shapes, count: int
) -> dict[str, Any]:
    """Return so many tokens, and the clock when the model was loaded and after each."""
    run: Any = open_runtime(runtime, model)
    if runtime in BACKENDS:
        run = partial(run, on_device=list(map(_present, empty)))
    tokens, clock = [], [time.perf_counter()]
    for token in islice(greedy(run, prompt, empty), count):
        tokens.append(token)
        clock.append(time.perf_counter())
    return {"tokens": tokens, "clock": clock, "peak": memory("VmHWM")}


def greedy(run: Run, prompt: Sequence[int], empty: Shapes) -> Iterator[int]:
    cache = {name: np.zeros(shape, np.float32) for name, shape in empty.items()}
    unread, total = prompt, len(prompt)
    while True:
        mask = np.ones((1, total), np.int64)
        outputs = run({"input_ids": np.array([unread], np.int64), "attention_mask": mask, **cache})
        cache = {name: outputs[_present(name)] for name in cache}
        unread, total = [int(outputs["logits"][0, -1].argmax())], total + 1
        yield unread[0]


def _present(past: str) -> str:
    return past.replace("past_key_values", "present")
