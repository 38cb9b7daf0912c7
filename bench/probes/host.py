"""A model's launches and the host's time for them, through what every release makes public."""

import statistics
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import shadercache

_LATER_RUNS = 12
_PAST, _PRESENT = "past_key_values.", "present."


def time_host(backend: Any, model_file: str, inputs_file: str) -> dict[str, Any]:
    """Time the first run and later ones. A decoder's later runs each add a token to its cache."""
    inputs = dict(np.load(inputs_file))
    started = time.perf_counter()
    model = shadercache.load(model_file, backend=backend)
    figures = {"load": 1000 * (time.perf_counter() - started)}
    kept = [output.name for output in model.outputs if output.name.startswith(_PRESENT)]
    run = partial(model.run, on_device=kept)
    outputs, figures["first run"], figures["first run, processor"] = _timed(run, inputs)
    step, laps = inputs, []
    for _ in range(_LATER_RUNS):
        step = _next_token(step, outputs) if kept else step
        outputs, *lap = _timed(run, step)
        laps.append(lap)
    later = "new token" if kept else "later run"
    figures[later], figures[f"{later}, processor"] = map(statistics.median, zip(*laps, strict=True))
    programs = Counter(kernel.program for kernel in model.profile(inputs).kernels)
    return {"figures": {"launches": programs.total(), **figures}, "programs": programs}


def _timed(run: Callable[[Any], Any], inputs: Any) -> tuple[Any, float, float]:
    """Return the outputs, and the milliseconds by the clock and on the processor."""
    clock, processor = time.perf_counter(), time.process_time()
    outputs = run(inputs)
    return outputs, 1000 * (time.perf_counter() - clock), 1000 * (time.process_time() - processor)


def _next_token(inputs: dict[str, Any], outputs: dict[str, Any]) -> dict[str, Any]:
    return {
        **{name.replace(_PRESENT, _PAST): x for name, x in outputs.items() if _PRESENT in name},
        "input_ids": outputs["logits"][:, -1:].argmax(-1),
        "attention_mask": np.pad(inputs["attention_mask"], ((0, 0), (0, 1)), constant_values=1),
        "position_ids": inputs["position_ids"][:, -1:] + 1,
    }
