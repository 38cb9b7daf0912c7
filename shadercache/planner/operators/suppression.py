"""The two steps of NonMaxSuppression that no other operator has."""

from shadercache.planner.elements import BOOL, INT64
from shadercache.planner.launches.sort import best_indices
from shadercache.planner.operators.registry import always, operator
from shadercache.planner.tensor import Tensor
from shadercache.programs.kernels.lines import MERGE, SUPPRESS

# One thread compares all the pairs of a block, which must stay within the limit on loops.
_BLOCK = 128


@operator("Ranking", MERGE, results=always(INT64))
def ranking(scores: Tensor) -> Tensor:
    return best_indices(scores, scores.shape[-1], largest=True)


@operator("Suppress", SUPPRESS, one_type=False, results=always(BOOL))
def suppress(
    boxes: Tensor, order: Tensor, wanted: Tensor, threshold: Tensor, *, centred: int
) -> Tensor:
    """Which of the `wanted` ranks survive. `order` names the box at each rank."""
    images, classes, count = order.shape
    if boxes.shape != (images, count, 4) or threshold.size != 1:
        raise ValueError(f"boxes of shape {boxes.shape} do not suit scores of {order.shape}")
    kept = wanted.new(order.shape).assign(wanted)
    arrays = [x.dense().storage for x in (kept, boxes, order, threshold)]
    lines = [(classes, (count, 0, 0)), (images, (classes * count, count, 0))]
    for first in range(0, count if kept.size else 0, _BLOCK):
        end = min(first + _BLOCK, count)
        for start, threads, ranks in ((first, 1, end - first), (end, count - end, 1)):
            scalars = {"centred": centred, "first": first, "end": end, "ranks": ranks}
            axes = [(threads, (0, 0, 1)), *lines]
            kept.tape.walk(SUPPRESS[()], arrays, axes, (0, 0, start), scalars)
    return kept
