"""The definition of NonMaxSuppression."""

import numpy as np

from shadercache.graph.building import Builder
from shadercache.graph.definitions.general import non_zero
from shadercache.graph.definitions.registry import cast, definition


@definition("NonMaxSuppression")
def non_max_suppression(
    g: Builder,
    boxes: str,
    scores: str,
    most: str | None = None,
    iou_threshold: str | None = None,
    score_threshold: str | None = None,
    *,
    center_point_box: int = 0,
) -> str:
    count, last = g("Shape", scores, start=2), np.array(2)
    order = g("Ranking", scores)
    ranked = g("GatherElements", scores, order, axis=2)
    wanted = (
        g("Greater", ranked, score_threshold) if score_threshold else g("Equal", ranked, ranked)
    )
    kept = g("Suppress", boxes, order, wanted, iou_threshold or 0.0, centred=center_point_box)
    # Exporters say "all" with the largest int64, which only the host can hold.
    limit = g("Min", most or np.array(0), count)
    within = g("LessOrEqual", g("CumSum", cast(g, kept, np.int64), last), limit)
    places = g("Transpose", non_zero(g, g("And", kept, within)))
    chosen = g("Unsqueeze", g("GatherND", order, places), np.array([1]))
    images_and_classes = g("Slice", places, np.array([0]), np.array([2]), np.array([1]))
    return g("Concat", images_and_classes, chosen, axis=1)
