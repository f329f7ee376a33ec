"""Gradients that users register by name."""

from collections.abc import Callable
from typing import Any

from thalweg._engine.core import registry
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.tensor import Tensor


class RegisterGradient:
    """A decorator that registers `function(op, *output_gradients)`, which gives a gradient or None for each input.

    The name is that of an op which has no gradient, or a new one for `Graph.gradient_override_map`.
    """

    def __init__(self, op_type: str) -> None:
        if not isinstance(op_type, str):
            raise TypeError(f"op_type must be a string, not {op_type!r}.")
        self._name = op_type

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def checked(op: Applied, *grads: Tensor) -> Any:
            found = function(op, *grads)
            found = list(found) if isinstance(found, list | tuple) else [found]
            if len(found) != len(op.inputs):
                raise ValueError(f"The gradient {self._name!r} gave {len(found)} results for {len(op.inputs)} inputs.")
            return found

        _register_gradient(self._name, checked)
        return function


def no_gradient(op_type: str) -> None:
    """Declares that gradients stop at the ops of this type, instead of being an error."""
    if not isinstance(op_type, str):
        raise TypeError(f"op_type must be a string, not {op_type!r}.")
    _register_gradient(op_type, lambda op, *grads: ())


def _register_gradient(name: str, function: Callable[..., Any]) -> None:
    op = registry.find(name)
    if name in registry.GRADIENTS or (
        op and name not in registry.USER_OPS and (op.gradient_function or not op.differentiable)
    ):
        raise KeyError(f"{name!r} already has a gradient. To replace it, use a new name and gradient_override_map.")
    registry.GRADIENTS[name] = function
    if op is not None:
        op.gradient_function = function
