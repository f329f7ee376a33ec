"""Operators that are grids of others. Their operands may be given whole, or as a list with one for each block."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.base.shapes import TensorShape
from thalweg._engine.core.tensor import Tensor
from thalweg.linalg._operators.base import Hint, Hints, LinearOperator
from thalweg.linalg._operators.dense import LinearOperatorFullMatrix
from thalweg.linalg._operators.derived import Combination, Factorwise
from thalweg.linalg._operators.structured import SizeOf, if_all, operators_in, product_hints
from thalweg.linalg._stacks import broadcast_batches


def _joined(blocks: Sequence[Tensor], axis: int, core: int = 2) -> Tensor:
    return tf.concat(broadcast_batches(*blocks, core=core), axis)


class _Blocks(Combination):
    """A grid whose factors lie along its diagonal, with nothing above them."""

    def _beside(self, row: int) -> Sequence[LinearOperator]:
        """The blocks to the left of a row's factor: all of them, or none."""
        return ()

    def _dimensions(self, size: SizeOf) -> tuple[Any, Any]:
        return sum(size(x, -2) for x in self._factors()), sum(size(x, -1) for x in self._factors())

    def _in_blocks(self, x: Any, axis: int, along: int) -> bool:
        """Whether `x` is a list of blocks rather than of rows. `along` is its axis that must match the operator's."""
        factors = self._factors()
        if not isinstance(x, list | tuple) or len(x) != len(factors):
            return False
        shapes = [TensorShape(block.shape if hasattr(block, "shape") else np.shape(block)) for block in x]
        if any(shape.rank is not None and shape.rank < -along for shape in shapes):
            return False
        if len(factors) == 1:
            return hasattr(x[0], "shape")
        return all(None in (s[along], f.shape[axis]) or s[along] == f.shape[axis] for s, f in zip(shapes, factors))

    def _blockwise(self, function: Callable[..., Any], x: Any, axis: int, adjoint: bool, adjoint_arg: bool) -> Any:
        blocks = [factor._operand(block, axis, adjoint_arg) for factor, block in zip(self._factors(), x)]
        return [self._spread(y, 2) for y in broadcast_batches(*function(blocks, adjoint))]

    def _cut(self, x: Tensor, axis: int) -> list[Tensor]:
        return tf.split(x, [factor._size(axis) for factor in self._factors()], -2)

    def _coupled(self, index: int, adjoint: bool) -> list[tuple[int, LinearOperator]]:
        """The blocks off the diagonal in a row, or in a column for the adjoint, after their positions along it."""
        if not adjoint:
            return list(enumerate(self._beside(index)))
        return [(i, self._beside(i)[index]) for i in range(index + 1, len(self._factors())) if self._beside(i)]

    def _multiply_blocks(self, xs: list[Tensor], adjoint: bool) -> list[Tensor]:
        return [
            sum((block.matmul(xs[j], adjoint) for j, block in self._coupled(i, adjoint)), factor.matmul(xs[i], adjoint))
            for i, factor in enumerate(self._factors())
        ]

    def _solve_blocks(self, xs: list[Tensor], adjoint: bool) -> list[Tensor]:
        xs = list(xs)
        for i, factor in list(enumerate(self._factors()))[:: -1 if adjoint else 1]:
            for j, block in self._coupled(i, adjoint):
                xs[i] = xs[i] - block.matmul(xs[j], adjoint)
            xs[i] = factor.solve(xs[i], adjoint)
        return xs

    def _matmul(self, x: Tensor, adjoint: bool = False) -> Tensor:
        return _joined(self._multiply_blocks(self._cut(x, -2 if adjoint else -1), adjoint), -2)

    def _solve(self, rhs: Tensor, adjoint: bool = False) -> Tensor:
        return _joined(self._solve_blocks(self._cut(rhs, -1), adjoint), -2)

    def matmul(self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul") -> Any:
        axis = -2 if adjoint else -1
        if not self._in_blocks(x, axis, -1 if adjoint_arg else -2):
            return super().matmul(x, adjoint, adjoint_arg, name)
        with tf.name_scope(name):
            return self._blockwise(self._multiply_blocks, x, axis, adjoint, adjoint_arg)

    def solve(self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve") -> Any:
        if not self._in_blocks(rhs, -1, -1 if adjoint_arg else -2):
            return super().solve(rhs, adjoint, adjoint_arg, name)
        with tf.name_scope(name):
            return self._blockwise(self._solve_blocks, rhs, -1, adjoint, adjoint_arg)

    def _on_vectors(self, method: Callable[..., Any], x: Any, adjoint: bool, name: str) -> Any:
        if not self._in_blocks(x, -2 if adjoint else -1, -1):
            return super()._on_vectors(method, x, adjoint, name)
        return [y[..., 0] for y in method([self._operand(block)[..., None] for block in x], adjoint, name=name)]

    def _to_dense(self) -> Tensor:
        factors = self._factors()

        def block(i: int, j: int) -> Tensor:
            if j == i or j < len(self._beside(i)):
                return (factors[i] if i == j else self._beside(i)[j]).to_dense()
            return tf.zeros([factors[i]._size(-2), factors[j]._size(-1)], self.dtype)

        return _joined([_joined([block(i, j) for j in range(len(factors))], -1) for i in range(len(factors))], -2)

    def _diag_part(self) -> Tensor:
        if not self._all_square():
            return super()._diag_part()
        return self._spread(_joined([x.diag_part() for x in self._factors()], -1, 1), 1)

    def _eigvals(self) -> Tensor:
        if not if_all(self._factors(), "is_self_adjoint"):
            return super()._eigvals()
        return self._spread(_joined([tf.cast(x.eigvals(), self.dtype) for x in self._factors()], -1, 1), 1)


class LinearOperatorBlockDiag(_Blocks, Factorwise):
    """Operators along a diagonal, with zeros beside them. They needn't be square if `is_square` isn't True."""

    def __init__(
        self,
        operators: Sequence[LinearOperator],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str | None = None,
    ) -> None:
        operators = operators_in(operators)
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        if any(x.is_square is False for x in operators):
            hints = hints._replace(is_square=None)  # True is only the default
        hints = hints.knowing(**if_all(operators, *Hints._fields))
        self._build(hints, name or "_ds_".join(x.name for x in operators), operators=operators)

    def _times(self, right: LinearOperator) -> LinearOperator | None:
        if not isinstance(right, LinearOperatorBlockDiag):
            return None
        sizes = [x.shape[-1] for x in self.operators]
        if None in sizes or sizes != [x.shape[-2] for x in right.operators]:
            return None
        products = [a.matmul(b) for a, b in zip(self.operators, right.operators)]
        return LinearOperatorBlockDiag(products, *product_hints(self, right, False))


class LinearOperatorBlockLowerTriangular(_Blocks):
    """A lower triangle of operators, given as rows of 1, 2, 3... of them. Those on the diagonal are square."""

    def __init__(
        self,
        operators: Sequence[Sequence[LinearOperator]],
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorBlockLowerTriangular",
    ) -> None:
        rows = [list(row) for row in operators]
        operators_in(itertools.chain(*rows))
        if [len(row) for row in rows] != list(range(1, len(rows) + 1)):
            raise ValueError(f"The rows must hold 1, 2, 3... operators, but hold {[len(row) for row in rows]}.")
        for i, row in enumerate(rows):
            for j, block in enumerate(row):
                if not block.shape[-2:].is_compatible_with([row[-1].shape[-1], rows[j][-1].shape[-2]]):
                    raise ValueError(f"Block ({i}, {j}) has shape {block.shape}, which doesn't suit a square diagonal.")
        hints = Hints(is_non_singular, is_self_adjoint, is_positive_definite, is_square)
        hints = hints.knowing(is_square=True, **if_all([row[-1] for row in rows], "is_non_singular"))
        self._build(hints, name, operators=rows)

    def _factors(self) -> list[LinearOperator]:
        return [row[-1] for row in self.operators]

    def _beside(self, row: int) -> Sequence[LinearOperator]:
        return self.operators[row][:-1]

    def _linop_inverse(self) -> LinearOperator:
        """Block by block: each below the diagonal is a sum of products, and is made dense."""
        rows: list[list[LinearOperator]] = []
        for i, (*beside, factor) in enumerate(self.operators):
            sums = (sum(beside[k].matmul(rows[k][j].to_dense()) for k in range(j, i)) for j in range(i))
            rows.append([*(LinearOperatorFullMatrix(-factor.solve(total)) for total in sums), factor.inverse()])
        return self._like(operators=rows)
