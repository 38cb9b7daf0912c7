"""A language model in 4 bits: the first token, later ones, and peak memory."""

import statistics
import time
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from bench.harness import Harness
from bench.models import Reference, smollm
from bench.probes.chat import greedy, time_tokens
from bench.probes.runtimes import BACKENDS, WEBGPU
from bench.results import Figures
from bench.schedule import Comparison, TrialError

_TOKENS = 8
_PROMPT = f"<|im_start|>user\n{smollm.QUESTION}<|im_end|>\n<|im_start|>assistant\n"


def chat(harness: Harness) -> Iterator[Comparison]:
    trials = {runtime: partial(_time, harness, runtime) for runtime in (*BACKENDS, WEBGPU)}
    yield Comparison("chat", "smollm2", trials)


def _time(harness: Harness, runtime: str) -> Figures:
    with harness.empty_caches() as caches:
        cold, warm = (_decode(harness, caches, runtime, count) for count in (1, _TOKENS))
    return {"first token, cold": cold["first token, warm"], **warm}


def _decode(harness: Harness, caches: Path, runtime: str, count: int) -> Figures:
    """Time one process, whose tokens must be the reference's."""
    prompt, expected = _conversation()
    arguments = runtime, smollm.fetch(), prompt, smollm.empty_cache(), count
    started = time.perf_counter()
    found = harness.call(caches, time_tokens, *arguments)
    if found["tokens"] != expected[:count]:
        raise TrialError(f"its tokens are {found['tokens']}, not {expected[:count]}")
    _, prompt_ms, *later = 1000 * np.diff([started, *found["clock"]])
    return {
        "first token, warm": 1000 * (found["clock"][1] - started),
        "prompt": prompt_ms,
        "later token": statistics.median(later or [0]),
        "peak memory": found["peak"],
    }


@cache
def _conversation() -> tuple[list[int], list[int]]:
    prompt = Tokenizer.from_file(str(smollm.tokenizer())).encode(_PROMPT).ids
    answer = greedy(Reference(smollm.fetch()).run, prompt, smollm.empty_cache())
    return prompt, list(islice(answer, _TOKENS))
