"""What the built-in operators share: each is made of named parts, from which its shape and slices follow."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import thalweg as tf
from thalweg._engine.base import introspection, nest
from thalweg._engine.base.dtypes import INEXACT
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.base.sizes import UNKNOWN
from thalweg._engine.core.context import context
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.core.variable import Variable
from thalweg.linalg._operators.base import Hints, LinearOperator
from thalweg.linalg._stacks import with_batch

SizeOf = Callable[[Any, int], Any]  # gives the size of a tensor or operator along an axis


def kept(value: Any, dtype: Any = None) -> Any:
    """A tensor, or a variable itself, so that the operator follows its changes and gradients reach it."""
    return value if isinstance(value, Variable) else tf.convert_to_tensor(value, dtype_hint=dtype)


def operators_in(operators: Any) -> list[LinearOperator]:
    """Checks a sequence of operators that are to be combined."""
    operators = list(operators)
    if not operators:
        raise ValueError("At least one operator is needed.")
    if not all(isinstance(x, LinearOperator) for x in operators):
        raise TypeError(f"Expected LinearOperators, but got {operators}.")
    if len({x.dtype for x in operators}) > 1:
        raise TypeError(f"The operators must have one dtype, but have {[x.dtype.name for x in operators]}.")
    return operators


def if_all(operators: Sequence[LinearOperator], *names: str) -> dict[str, Any]:
    """Those of these hints that all the operators have."""
    return {name: True for name in names if all(getattr(x, name) for x in operators)}


def product_hints(left: LinearOperator, right: LinearOperator, commute: bool) -> Hints:
    """What is known of a product."""
    both = if_all([left, right], "is_non_singular", "is_square", *["is_self_adjoint"] * commute)
    return Hints(**both, is_positive_definite=(commute and left._has_cholesky and right._has_cholesky) or None)


def _shape_of(x: Any) -> Tensor:
    return x.shape_tensor() if isinstance(x, LinearOperator) else tf.shape(x)


class Structured(LinearOperator):
    """An operator that is a composite value. It keeps each argument `x` of its constructor as `_x`."""

    # The arguments that hold tensors or operators, or nests of them; and how many of their axes are not batch axes.
    _PARTS: ClassVar[dict[str, int]]

    def _build(self, hints: Hints, name: str | None, dtype: Any = None, **arguments: Any) -> None:
        """Finishes a constructor. The dtype is by default that of the first part."""
        vars(self).update({f"_{key}": value for key, value in arguments.items()})
        parts = self._parts()
        LinearOperator.__init__(self, dtype or parts[0][0].dtype, None, *hints, name)
        for part, core in parts:
            if part.shape.rank is not None and part.shape.rank < core:
                raise ValueError(f"{self.name} needs an argument of rank {core} or more, not of shape {part.shape}.")
        self._hints = self._hints.knowing(is_square=self.is_square)  # this also checks that the batches broadcast

    def _require_inexact(self) -> None:
        if self.dtype not in INEXACT:
            raise TypeError(f"{self.name} needs floating-point or complex numbers, not {self.dtype.name}.")

    def _parts(self) -> list[tuple[Any, int]]:
        leaves = ((x, core) for name, core in self._PARTS.items() for x in nest.flatten(getattr(self, f"_{name}")))
        return [(x, core) for x, core in leaves if x is not None]

    def _dimensions(self, size: SizeOf) -> tuple[Any, Any]:
        """The rows and columns, by arithmetic that works on static and dynamic sizes alike.

        By default they are those of the first part, or both the length of its vectors.
        """
        part, core = self._parts()[0]
        return size(part, -min(core, 2)), size(part, -1)

    def _shape(self) -> TensorShape:
        batches = (x.shape[:-core] if core else x.shape for x, core in self._parts())
        sizes = self._dimensions(lambda x, axis: UNKNOWN if x.shape[axis] is None else x.shape[axis])
        batch = functools.reduce(tf.broadcast_static_shape, batches)
        return batch.concatenate([None if size is UNKNOWN else size for size in sizes])

    def _shape_tensor(self) -> Tensor:
        batches = (_shape_of(x)[: -core or None] for x, core in self._parts())
        sizes = self._dimensions(lambda x, axis: _shape_of(x)[axis])
        return tf.concat([functools.reduce(tf.broadcast_dynamic_shape, batches), sizes], 0)

    def _spread(self, x: Any, core: int) -> Tensor:
        """Broadcasts a result against the operator's batch shape."""
        x = tf.convert_to_tensor(x)
        return x if self.batch_shape.rank == 0 else with_batch(x, self.batch_shape_tensor(), core)

    def _like(self, hints: Hints | None = None, **parts: Any) -> Self:
        """A copy with other parts."""
        other = copy.copy(self)
        vars(other).update({f"_{name}": part for name, part in parts.items()}, _hints=hints or self._hints)
        return other

    def _mapped(self, function: Callable[[Any, int], Any]) -> Self:
        def changed(x: Any, core: int) -> Any:
            if isinstance(x, LinearOperator):
                return x._mapped(function)
            return None if x is None else function(tf.convert_to_tensor(x), core)

        def part(name: str, core: int) -> Any:
            return nest.map_structure(lambda x: changed(x, core), getattr(self, f"_{name}"))

        return self._like(**{name: part(name, core) for name, core in self._PARTS.items()})

    @property
    def parameters(self) -> dict[str, Any]:
        known = self._hints._asdict()
        names = introspection.signature(type(self)).parameters
        return {name: known[name] if name in known else getattr(self, f"_{name}") for name in names}

    def __tf_flatten__(self) -> tuple[Any, tuple[Any, ...]]:
        rest = {key: value for key, value in vars(self).items() if key != "_scope_name"}
        parts = {name: rest.pop(f"_{name}") for name in self._PARTS}
        given = {name: part for name, part in parts.items() if part is not None}
        return (tuple(given), tuple(sorted(rest.items()))), tuple(given.values())

    @classmethod
    def __tf_unflatten__(cls, metadata: Any, components: tuple[Any, ...]) -> Self:
        operator, parts = object.__new__(cls), dict.fromkeys(cls._PARTS) | dict(zip(metadata[0], components))
        vars(operator).update(metadata[1], **{f"_{name}": part for name, part in parts.items()})
        operator._scope_name = f"{context.scope}{cls.__name__}/"
        return operator


def argument(name: str) -> Any:
    """A read-only attribute for an argument of the constructor."""
    return property(lambda self: getattr(self, f"_{name}"), doc=f"The `{name}` that the operator was made with.")
