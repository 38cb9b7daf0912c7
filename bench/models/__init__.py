"""Real models, their inputs and their right answers, for the benchmark and the tests."""

from bench.models.inputs import Shape
from bench.models.named import MODELS, RealModel
from bench.models.reference import Reference, Tensors, mismatches
from bench.models.unnamed import model_at

__all__ = ["MODELS", "RealModel", "Reference", "Shape", "Tensors", "mismatches", "model_at"]
