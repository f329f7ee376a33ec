"""Jacobians by backpropagation and by finite differences, to be compared."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.base.arrays import Array
from thalweg.test._evaluation import evaluate


def _on_arrays(function: Callable[..., Any], like: Sequence[Array]) -> Callable[..., Any]:
    """A function of tensors as one of arrays. In a graph, its ops are added once, and fed."""
    if tf.executing_eagerly():
        return lambda *arrays: evaluate(function(*map(tf.constant, arrays)))
    inputs = [tf.compat.v1.placeholder(x.dtype, x.shape) for x in like]
    results, session = function(*inputs), tf.compat.v1.get_default_session()
    assert session is not None  # `like` has been evaluated
    return session.make_callable(results, inputs)


def _reals(x: Array) -> Array:
    """A flat view of the elements, with two for each complex one."""
    return x.reshape(-1).view(x.real.dtype)


def _numerical(forward: Callable[..., Any], xs: list[Array], index: int, rows: int, delta: float) -> Array:
    def moved(column: int, step: float) -> tuple[float, Array]:
        x = xs[index].copy()
        _reals(x)[column] += step
        return float(_reals(x)[column]), _reals(np.array(forward(*xs[:index], x, *xs[index + 1 :]))).astype(np.float64)

    reals = _reals(xs[index])
    jacobian = np.zeros((rows, reals.size), reals.dtype)
    for column in range(reals.size):
        (high, above), (low, below) = moved(column, delta), moved(column, -delta)
        # The step that rounding left. If it left none, the quotient is 0.
        jacobian[:, column] = (above - below) / (high - low or 1)
    return jacobian


def compute_gradient(
    f: Callable[..., Any], x: Sequence[Any], delta: float | None = None
) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """The Jacobians of `f(*x)` at each argument: by backpropagation, and by central differences with step `delta`.

    Each has a row for each element of the result, and a column for each of the argument. A complex element counts as
    its real part and then its imaginary part.
    """
    if not isinstance(x, list | tuple):
        raise ValueError(f"x must be a list or tuple of f's arguments, not a {type(x).__name__}.")
    tensors = list(map(tf.convert_to_tensor, x))
    if not all(tensor.dtype.is_floating or tensor.dtype.is_complex for tensor in tensors):
        raise ValueError(f"Each argument must be float or complex, but they are {[t.dtype.name for t in tensors]}.")
    xs = [np.array(value) for value in evaluate(tensors)]

    def pull_back(seed: Any, *inputs: Any) -> list[Any]:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            y = tf.convert_to_tensor(f(*inputs))
        return list(map(tf.convert_to_tensor, tape.gradient(y, list(inputs), seed, "zero")))

    forward = _on_arrays(lambda *inputs: tf.convert_to_tensor(f(*inputs)), xs)
    y = np.array(forward(*xs))
    backward, rows = _on_arrays(pull_back, [y, *xs]), _reals(y).size
    theoretical = tuple(np.zeros((rows, _reals(x).size), x.real.dtype) for x in xs)
    for row in range(rows):
        _reals(seed := np.zeros(y.shape, y.dtype))[row] = 1
        for jacobian, given, gradient in zip(theoretical, xs, map(np.array, backward(seed, *xs))):
            if gradient.shape != given.shape:
                raise ValueError(f"An argument has shape {given.shape}, but its gradient has shape {gradient.shape}.")
            jacobian[row] = _reals(gradient)
    step = 2.0**-10 if delta is None else delta
    return theoretical, tuple(_numerical(forward, xs, index, rows, step) for index in range(len(xs)))
