"""What the matrix and depthwise kernels do to a sum before they store it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from shadercache.graph.activations import NO_ACTIVATION, Activation
from shadercache.planner.launches.elementwise import activation_scalars
from shadercache.planner.tape import Storage
from shadercache.planner.tensor import Tensor

Piece = TypeVar("Piece")


class Epilogue(NamedTuple):
    bias: Tensor | None = None
    residual: Storage | None = None
    """Laid out exactly as the result's storage is."""
    activation: Activation = NO_ACTIVATION

    def scalars(self) -> dict[str, Any]:
        scalars = activation_scalars(self.activation)
        scalars["has_bias"] = self.bias is not None
        scalars["has_residual"] = self.residual is not None
        return scalars

    def arrays(self, stand_in: Storage) -> tuple[Storage, Storage]:
        return self.bias.storage if self.bias else stand_in, self.residual or stand_in

    def chain(
        self, pieces: Sequence[Piece], result: Tensor
    ) -> Iterator[tuple[Piece, Tensor, "Epilogue"]]:
        """For a sum in several launches: where each piece goes, and what it adds.

        Each takes the one before as its residual. The first has the bias, the last the activation.
        """
        bias, residual = self.bias, self.residual
        for piece in pieces[:-1]:
            partial = _alike(result)
            yield piece, partial, Epilogue(bias, residual)
            bias, residual = None, partial.storage
        yield pieces[-1], result, Epilogue(bias, residual, self.activation)


def residual_for(y: Tensor, residual: Tensor) -> Storage:
    """`residual` in the layout of the new tensor `y`."""
    view = residual.broadcast(y.shape)
    return (view if view.is_laid_out_like(y) else _alike(y).assign(view)).storage


def _alike(y: Tensor) -> Tensor:
    return replace(y, storage=Storage(y.storage.nbytes))
