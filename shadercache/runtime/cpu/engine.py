"""What the engines of ONNX Runtime and LiteRT share."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from shadercache.graph import Array
from shadercache.runtime.engine import Engine
from shadercache.runtime.profiling.records import KernelProfile, Profile, Span
from shadercache.runtime.profiling.spans import in_milliseconds, load_spans

if TYPE_CHECKING:
    from shadercache.planner.explaining import Explanation


class CpuEngine(Engine):
    source: Path | bytes

    def explain(self) -> Explanation:
        from shadercache.planner.explaining import explain_model

        return explain_model(self.source)

    def _time_second_run(self, arrays: Mapping[str, Array]) -> tuple[dict[str, Array], Span]:
        """Run twice, since a first run also allocates. Return the second's outputs and time."""
        self._compute(arrays, frozenset())
        started = time.perf_counter()
        outputs = dict(self._compute(arrays, frozenset()))
        return outputs, Span("kernel", "run", started, time.perf_counter() - started)

    def _as_profile(
        self,
        outputs: dict[str, Array],
        run: Span,
        kernels: Iterable[KernelProfile],
        spans: Iterable[Span] = (),
    ) -> Profile:
        loading = load_spans(self.load_marks)
        return Profile(
            outputs,
            tuple(kernels),
            self.device,
            clock="host",
            run_ms=1000 * run.seconds,
            upload_ms=0.0,
            download_ms=0.0,
            load_ms=in_milliseconds(loading),
            peak_bytes=None,
            spans=(*loading, *spans),
        )
