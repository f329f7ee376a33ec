"""Assertions about elements. They raise InvalidArgumentError: at once if the values are known, or else when run."""

from collections.abc import Callable
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.context import context, entered
from thalweg._engine.core.conversion import convert_to_tensor, first_dtype
from thalweg._engine.core.graph import Operation
from thalweg._engine.core.tensor import EagerTensor, Tensor, static_value
from thalweg.debugging._report import Report

COMPARISONS = {"==": "Equal", "!=": "NotEqual", "<": "Less", "<=": "LessEqual", ">": "Greater", ">=": "GreaterEqual"}


def _account(holds: Tensor, claim: str, operands: dict[str, Tensor]) -> list[Any]:
    """How many elements fail, which is the first, and how each operand starts."""

    def flat(x: Any) -> Tensor:  # one more element, so that this can be compiled for empty tensors too
        return raw.ConcatV2([raw.Reshape(x, [-1]), tf.zeros([1], x.dtype)], 0)

    failures = flat(raw.Cast(~holds, DstT=dtypes.int32))
    first = tf.argmax(failures)
    account = [f"{claim} is false for", tf.reduce_sum(failures), "of the elements. The first has flat index", first]
    for label, x in operands.items():
        account += [f"and {label} =", tf.gather(flat(raw.BroadcastTo(x, raw.Shape(holds))), first)]
    for label, x in operands.items():
        account += [f"\nAll of {label}:", x] if x.shape.rank != 0 else []
    return account


def _assert_all(test: Callable[..., Tensor], claim: str, report: Report, *values: Tensor, shown: int = 2) -> Any:
    """Asserts that all of `test(*values)` is true. The first `shown` values are the x and y of the claim."""
    if context.graph is not None and all(static_value(x, rely=False) is not None for x in values):
        known = [EagerTensor(static_value(x), x.dtype) for x in values]  # type: ignore[arg-type]
        # The caller's own items may be symbolic, and then can't be shown yet.
        message = None if tf.is_tensor(report.message) else report.message
        with entered(None):
            _assert_all(test, claim, Report(message, report.summarize), *known, shown=shown)
        return report.passed()
    holds = test(*values)
    operands = dict(zip("xy", values[:shown]))
    if isinstance(holds, EagerTensor):
        return None if holds._array.all() else report.unless(False, _account(holds, claim, operands))
    ok = tf.reduce_all(holds)

    def explain() -> Any:
        return report._replace(name=None).unless(ok, _account(holds, claim, operands))

    # In a branch, the search for the culprit costs nothing while the assertion holds.
    return tf.cond(ok, tf.no_op, explain, name=report.name or "assert").op


def _pair(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    x = convert_to_tensor(x, dtype_hint=first_dtype([y]))
    return x, convert_to_tensor(y, dtype_hint=x.dtype)


def compare(x: Any, symbol: str, y: Any, report: Report) -> Operation | None:
    """Asserts one of the COMPARISONS."""
    return _assert_all(getattr(raw, COMPARISONS[symbol]), f"x {symbol} y", report, *_pair(x, y))


def compare_with_zero(x: Any, symbol: str, report: Report) -> Operation | None:
    """Asserts one of the COMPARISONS, with zero on the right."""
    test = getattr(raw, COMPARISONS[symbol])
    return _assert_all(lambda x: test(x, 0), f"x {symbol} 0", report, convert_to_tensor(x), shown=1)


def near(x: Any, y: Any, rtol: Any, atol: Any, report: Report) -> Operation | None:
    """See `assert_near`."""
    x, y = _pair(x, y)
    if x.dtype not in dtypes.INEXACT:
        raise ValueError(f"assert_near compares floats or complex numbers, not {x.dtype.name}. Use assert_equal.")
    real = x.dtype.real_dtype
    default = 10 * (2.0**-7 if real is dtypes.bfloat16 else float(np.finfo(real.numpy).eps))
    tolerances = [convert_to_tensor(default if value is None else value, real) for value in (rtol, atol)]

    def close(x: Tensor, y: Tensor, rtol: Tensor, atol: Tensor) -> Tensor:
        return raw.Equal(x, y) | (abs(x - y) < atol + rtol * abs(y))

    return _assert_all(close, "|x - y| < atol + rtol * |y|", report, x, y, *tolerances)


def named(function: Any, name: str, claim: str) -> Callable[..., Any]:
    """Gives a function from a factory its own name and docstring."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Raises InvalidArgumentError unless {claim} for all elements. In a graph, it returns an op."
    return function


def _binary(name: str, symbol: str) -> Callable[..., Any]:
    def check(x: Any, y: Any, message: Any = None, summarize: int | None = None, name: str | None = None) -> Any:
        return compare(x, symbol, y, Report(message, summarize, name))

    return named(check, name, f"x {symbol} y")


def _unary(name: str, symbol: str) -> Callable[..., Any]:
    def check(x: Any, message: Any = None, summarize: int | None = None, name: str | None = None) -> Any:
        return compare_with_zero(x, symbol, Report(message, summarize, name))

    return named(check, name, f"x {symbol} 0")


assert_equal = _binary("assert_equal", "==")
assert_less = _binary("assert_less", "<")
assert_less_equal = _binary("assert_less_equal", "<=")
assert_greater = _binary("assert_greater", ">")
assert_greater_equal = _binary("assert_greater_equal", ">=")
assert_positive = _unary("assert_positive", ">")
assert_negative = _unary("assert_negative", "<")
assert_non_positive = _unary("assert_non_positive", "<=")
assert_non_negative = _unary("assert_non_negative", ">=")


def assert_none_equal(
    x: Any, y: Any, summarize: int | None = None, message: Any = None, name: str | None = None
) -> Operation | None:
    """Raises InvalidArgumentError unless x != y for all elements. In a graph, it returns an op."""
    return compare(x, "!=", y, Report(message, summarize, name))


def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    message: Any = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Operation | None:
    """Raises InvalidArgumentError unless elements are equal or differ by less than `atol + rtol * abs(y)`.

    Each tolerance is ten times the dtype's epsilon by default.
    """
    return near(x, y, rtol, atol, Report(message, summarize, name))
