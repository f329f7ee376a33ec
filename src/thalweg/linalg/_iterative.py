"""The conjugate gradient method."""

from typing import Any, NamedTuple

import thalweg as tf
from thalweg._engine.core.tensor import Tensor
from thalweg.linalg._operators.base import LinearOperator


class CGState(NamedTuple):
    """The steps taken, the solution, its residual, the search direction, and the residual's preconditioned square."""

    i: Tensor
    x: Tensor
    r: Tensor
    p: Tensor
    gamma: Tensor


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return tf.reduce_sum(tf.math.conj(a) * b, -1)


def conjugate_gradient(
    operator: LinearOperator,
    rhs: Any,
    preconditioner: LinearOperator | None = None,
    x: Any = None,
    tol: Any = 1e-5,
    max_iter: Any = 20,
    name: str | None = "conjugate_gradient",
) -> CGState:
    """Solves a Hermitian positive definite system for vectors, from a guess `x` or from zero.

    It stops when every residual has shrunk by the factor `tol`. The preconditioner approximates the operator's inverse.
    """
    if not (operator.is_self_adjoint and operator.is_positive_definite):
        raise ValueError("conjugate_gradient needs an operator with is_self_adjoint and is_positive_definite set.")

    def preconditioned(residual: Tensor) -> Tensor:
        return residual if preconditioner is None else preconditioner.matvec(residual)

    def step(state: CGState) -> list[CGState]:
        # A system of the batch that is solved exactly would otherwise go on to divide zero by zero.
        image = operator.matvec(state.p)
        length = tf.math.divide_no_nan(state.gamma, _dot(state.p, image))[..., None]
        residual = state.r - length * image
        gamma = _dot(residual, steepest := preconditioned(residual))
        direction = steepest + tf.math.divide_no_nan(gamma, state.gamma)[..., None] * state.p
        return [CGState(state.i + 1, state.x + length * state.p, residual, direction, gamma)]

    def unfinished(state: CGState) -> Tensor:
        return (state.i < max_iter) & tf.reduce_any(tf.abs(_dot(state.r, state.r)) > goal)

    with tf.name_scope(name or "conjugate_gradient"):
        rhs = tf.convert_to_tensor(rhs, operator.dtype)
        guess = tf.zeros_like(rhs) if x is None else tf.convert_to_tensor(x, operator.dtype)
        residual = rhs - operator.matvec(guess)
        direction = preconditioned(residual)
        zeros = tf.zeros_like(direction)  # it has the whole batch shape
        goal = tf.abs(_dot(residual, residual)) * tol**2
        start = CGState(tf.constant(0), guess + zeros, residual + zeros, direction, _dot(residual, direction))
        return tf.while_loop(unfinished, step, [start])[0]
