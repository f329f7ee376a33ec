"""Values as control flow sees them: their truth, and how two alternatives become one."""

from __future__ import annotations

import numbers
import reprlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from thalweg._engine.base import dtypes, nest
from thalweg._engine.core import raw
from thalweg._engine.core.context import context
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import EagerTensor, Operand, Tensor
from thalweg._engine.functional.autograph.sites import Jump
from thalweg._engine.functional.control import structures
from thalweg._engine.functional.control.cond import as_condition

_PLAIN = (numbers.Number, np.generic, str, bytes)


class Undefined(NamedTuple):
    """Stands for the value of a variable that has none. `error` says why, if a tensor condition is to blame."""

    error: Exception | None = None


UNDEFINED = Undefined()


def is_symbolic(value: Any) -> bool:
    """Whether this is a tensor or variable whose value isn't known until a graph runs."""
    kind = type(value)  # not isinstance, which would ask proxies for their `__class__`
    return issubclass(kind, Operand) and not issubclass(kind, EagerTensor) and context.graph is not None


def truth(value: Any) -> Any:
    """Python's `bool`, but a bool scalar tensor for a symbolic value."""
    if not is_symbolic(value):
        return bool(value)
    return as_condition(raw.NotEqual(value, "") if value.dtype is dtypes.string else value, "A condition")


def is_tensor_like(leaf: Any) -> bool:
    """Whether a conditional or loop can pass the value on as a tensor."""
    return isinstance(leaf, (Operand, np.ndarray, *_PLAIN)) or hasattr(type(leaf), "__tf_tensor__")


def same(a: Any, b: Any) -> bool:
    """Whether two leaves are sure to mean the same."""
    return a is b or (type(a) is type(b) and isinstance(a, _PLAIN) and repr(a) == repr(b))


def describe(leaf: Any) -> str:
    """The value, for a message."""
    return f"a tensor of {leaf.dtype.name}" if isinstance(leaf, Operand) else reprlib.repr(leaf)


def leaves(value: Any) -> list[Any]:
    """The parts of a value that `structures.rebuilt` replaces."""
    return [leaf for leaf in nest.flatten(value, expand_composites=True) if leaf is not None]


def paired_leaves(label: str, a: Any, b: Any, when: tuple[str, str]) -> Iterator[tuple[str, Any, Any]]:
    """The name of each leaf, and the leaf in both values. `when` says where each of the values arises."""
    if a is not None and b is not None:
        structures.check_alike(a, b, f"`{label}` must have the same structure {when[0]} as {when[1]}.")
    for (path, x), y in zip(nest.flatten_with_paths(a, True), nest.flatten(b, True)):
        name = label + "".join(f"[{step!r}]" for step in path)
        if (x is None) != (y is None) or (a is None) != (b is None):
            x, y = (a, b) if a is None or b is None else (x, y)
            raise ValueError(
                f"`{name}` is {describe(x)} {when[0]}, but {describe(y)} {when[1]}. "
                "A graph can't choose between None and a value: use a tensor, such as zeros, in place of None."
            )
        if x is not None:
            yield name, x, y


def type_change(name: str, a: Any, b: Any, when: tuple[str, str]) -> TypeError:
    """The error for alternatives that can't be one tensor."""
    if is_tensor_like(a) and is_tensor_like(b):
        advice = "Give it one dtype, with tf.cast or with a constant of that dtype."
    else:
        advice = "A graph can only choose between tensors: use the object where it is chosen, and keep just the result."
    return TypeError(f"`{name}` is {describe(a)} {when[0]}, but {describe(b)} {when[1]}. {advice}")


class Pending(NamedTuple):
    """The jump that has been recorded: those that it may be, and a tensor that says which if there are several."""

    possible: frozenset[Jump]
    tensor: Tensor | None = None

    @classmethod
    def of(cls, jump: Jump) -> Pending:
        return cls(frozenset({jump}))

    def code(self) -> Tensor:
        """The jump as an int32 scalar."""
        return convert_to_tensor(int(min(self.possible))) if self.tensor is None else self.tensor

    def running(self) -> Any:
        """Whether there is no jump, as a bool or a tensor."""
        if self.tensor is None or Jump.NONE not in self.possible:
            return Jump.NONE in self.possible
        return raw.Equal(self.tensor, int(Jump.NONE))

    def besides(self, jump: Jump) -> Pending:
        """What is left where the jump is known not to be this one."""
        possible = self.possible - {jump}
        return Pending(possible, self.tensor if len(possible) > 1 else None)

    def arrived(self, jump: Jump) -> Pending:
        """What is left once this jump has reached its target."""
        if jump not in self.possible:
            return self
        possible = self.possible - {jump} | {Jump.NONE}
        if len(possible) == 1:
            return RUNNING
        return Pending(possible, raw.SelectV2(raw.Equal(self.tensor, int(jump)), int(Jump.NONE), self.tensor))


RUNNING = Pending.of(Jump.NONE)
