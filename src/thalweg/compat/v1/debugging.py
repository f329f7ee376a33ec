"""`tf.debugging`, with TensorFlow 1's arguments. `data` replaces the tensors that a failure shows."""

from collections.abc import Callable
from typing import Any

import thalweg as v2
from thalweg.compat._sharing import share
from thalweg.compat.v1._arguments import either
from thalweg.debugging import (  # noqa: F401
    _shapes,
    _values,
    assert_proper_iterable,
    assert_same_float_dtype,
    check_numerics,
    is_numeric_tensor,
)
from thalweg.debugging._report import Report
from thalweg.math import is_finite, is_inf, is_nan, is_non_decreasing, is_strictly_increasing  # noqa: F401

__getattr__, __dir__ = share(__name__, "thalweg.debugging")


def _binary(name: str, symbol: str) -> Callable[..., Any]:
    def check(x: Any, y: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None) -> Any:
        return _values.compare(x, symbol, y, Report(message, summarize, name, data))

    return _values.named(check, name, f"x {symbol} y")


def _unary(name: str, symbol: str) -> Callable[..., Any]:
    def check(x: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None) -> Any:
        return _values.compare_with_zero(x, symbol, Report(message, summarize, name, data))

    return _values.named(check, name, f"x {symbol} 0")


assert_equal = _binary("assert_equal", "==")
assert_none_equal = _binary("assert_none_equal", "!=")
assert_less = _binary("assert_less", "<")
assert_less_equal = _binary("assert_less_equal", "<=")
assert_greater = _binary("assert_greater", ">")
assert_greater_equal = _binary("assert_greater_equal", ">=")
assert_positive = _unary("assert_positive", ">")
assert_negative = _unary("assert_negative", "<")
assert_non_positive = _unary("assert_non_positive", "<=")
assert_non_negative = _unary("assert_non_negative", ">=")


def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    data: Any = None,
    summarize: Any = None,
    message: Any = None,
    name: Any = None,
) -> Any:
    """`tf.debugging.assert_near`."""
    return _values.near(x, y, rtol, atol, Report(message, summarize, name, data))


def assert_rank(
    x: Any, rank: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None
) -> Any:
    """`tf.debugging.assert_rank`."""
    return _shapes.check_rank(x, [rank], Report(message, summarize, name, data))


def assert_rank_at_least(
    x: Any, rank: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None
) -> Any:
    """`tf.debugging.assert_rank_at_least`."""
    return _shapes.check_rank(x, [rank], Report(message, summarize, name, data), at_least=True)


def assert_rank_in(
    x: Any, ranks: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None
) -> Any:
    """`tf.debugging.assert_rank_in`."""
    return _shapes.check_rank(x, ranks, Report(message, summarize, name, data))


def assert_shapes(shapes: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None) -> Any:
    """`tf.debugging.assert_shapes`. In a graph, it returns an op."""
    return v2.group(_shapes.check_shapes(shapes, Report(message, summarize, None, data)), name=name)


def assert_scalar(tensor: Any, name: Any = None, message: Any = None) -> Any:
    """`tf.debugging.assert_scalar`. It returns the tensor."""
    v2.debugging.assert_scalar(tensor := v2.convert_to_tensor(tensor, name=name), message)
    return tensor


def assert_integer(x: Any, message: Any = None, name: Any = None) -> Any:
    """`tf.debugging.assert_integer`. In a graph, it returns an op."""
    v2.debugging.assert_integer(x, message)
    return Report(name=name).passed()


def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: Any = None) -> Any:
    """`tf.debugging.assert_type`. In a graph, it returns an op."""
    v2.debugging.assert_type(tensor, tf_type, message)
    return Report(name=name).passed()


def assert_all_finite(t: Any = None, msg: Any = None, name: Any = None, x: Any = None, message: Any = None) -> Any:
    """`tf.debugging.assert_all_finite`."""
    return v2.debugging.assert_all_finite(either(t=t, x=x), either("", msg=msg, message=message), name)


verify_tensor_all_finite = assert_all_finite
