"""Automatic differentiation, in both directions."""

from thalweg._engine.autodiff.forward import ForwardAccumulator
from thalweg._engine.autodiff.tape import GradientTape

__all__ = ["ForwardAccumulator", "GradientTape"]
