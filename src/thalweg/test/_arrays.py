"""TestCase's assertions about tensors and arrays."""

from __future__ import annotations

import functools
import unittest
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

import thalweg as tf
from thalweg._engine.base import nest
from thalweg._engine.base.arrays import Array
from thalweg._engine.core.tensor import EagerTensor, Operand

_LISTED = 6  # failing elements that a message shows


def _also_in_functions(assertion: Callable[..., None]) -> Callable[..., Any]:
    """Inside a tf.function, makes the assertion each time the graph runs."""

    @functools.wraps(assertion)
    def checked(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not tf.inside_function():
            return assertion(self, *args, **kwargs)
        leaves, structure = nest.split((args, kwargs), expand_composites=True)

        def run(*tensors: Any) -> None:
            values = iter(tensors)
            args, kwargs = nest.join(structure, [next(values) if isinstance(x, Operand) else x for x in leaves])
            assertion(self, *args, **kwargs)

        return tf.py_function(run, [x for x in leaves if isinstance(x, Operand)], [])

    return checked


def _is_ragged(x: Any) -> bool:
    return hasattr(x, "ragged_rank") and hasattr(x, "to_list")


def _array(value: Any) -> Array:
    """An array that NumPy can compare: with bytes for all text, and float32 for the narrower floats that it lacks."""
    array = np.asarray(value)
    if array.dtype.kind in "SUO":
        encoded = np.frompyfunc(lambda x: x.encode() if isinstance(x, str) else x, 1, 1)
        return np.asarray(encoded(np.array(value, object)), object)
    return array.astype(np.float32) if array.dtype.type.__module__ == "ml_dtypes" else array


def _block(value: Any) -> Array | None:
    """The value as one array, or None if it has to be compared item by item."""
    if isinstance(value, Mapping):
        return None
    try:
        array = _array(value)
    except ValueError:  # its rows differ in length
        return None
    holds_nests = array.dtype == object and any(nest.is_nested(x) or isinstance(x, np.ndarray) for x in array.flat)
    return None if holds_nests else array


def _is_nan(x: Array) -> Any:
    return x != x


class ArrayAssertions(unittest.TestCase):
    """They take tensors, variables, arrays and lists, and most take nests of those too."""

    evaluate: Callable[[Any], Any]

    def _fail(self, account: str, msg: Any = None) -> None:
        self.fail(f"{account} : {msg}" if msg else account)

    def _values(self, *structures: Any) -> Any:
        """The nests with NumPy values for tensors, and lists for ragged ones. A graph runs once for all of them."""
        leaves, structure = nest.split(structures)
        leaves = [x.numpy() if isinstance(x, EagerTensor) else x for x in leaves]
        if places := [i for i, x in enumerate(leaves) if isinstance(x, Operand | tf.RaggedTensor)]:
            for i, value in zip(places, self.evaluate([leaves[i] for i in places])):
                leaves[i] = value
        return nest.join(structure, [x.to_list() if _is_ragged(x) else x for x in leaves])

    def _paired(self, a: Any, b: Any, msg: Any, path: str = "") -> Iterator[tuple[str, Array, Array]]:
        """The corresponding arrays of two nests, each pair with its path. It fails if their forms differ."""
        if isinstance(a, Mapping) or isinstance(b, Mapping):
            a, b = (x._asdict() if hasattr(x, "_asdict") else x for x in (a, b))
            if not (isinstance(a, Mapping) and isinstance(b, Mapping)):
                raise ValueError(f"Only one of a{path} and b{path} is a mapping, so they can't be compared.")
            if a.keys() != b.keys():
                self._fail(f"a{path} has the keys {list(a)}, but b{path} has {list(b)}", msg)
            keys: Any = a
        elif (x := _block(a)) is not None and (y := _block(b)) is not None:
            if x.shape != y.shape:
                self._fail(f"a{path} has shape {x.shape}, but b{path} has shape {y.shape}", msg)
            yield path, x, y
            return
        else:
            lengths = [len(x) if nest.is_nested(x) or np.ndim(x) else None for x in (a, b)]
            if lengths[0] != lengths[1]:
                self._fail(f"a{path} has length {lengths[0]}, but b{path} has length {lengths[1]}", msg)
            keys = range(len(a))
        for key in keys:
            yield from self._paired(a[key], b[key], msg, f"{path}[{key!r}]")

    def _require(self, ok: Any, claim: str, msg: Any, *arrays: Any) -> None:
        """Fails unless all of `ok` is true, and lists the arrays' elements where it isn't."""
        if np.all(ok):
            return
        bad, *arrays = np.broadcast_arrays(np.logical_not(ok), *arrays)  # type: ignore[assignment]
        places = np.argwhere(bad)
        lines = [f"\n  {i.tolist()}: {' and '.join(str(x[tuple(i)]) for x in arrays)}" for i in places[:_LISTED]]
        self._fail(f"Expected {claim}, but {len(places)} of {bad.size} elements fail:{''.join(lines)}", msg)

    def _compare(self, a: Any, b: Any, test: Callable[[Array, Array], Any], relation: str, msg: Any) -> None:
        if _is_ragged(a) and _is_ragged(b) and a.ragged_rank != b.ragged_rank:
            self._fail(f"The ragged ranks are {a.ragged_rank} and {b.ragged_rank}", msg)
        for path, x, y in self._paired(*self._values(a, b), msg=msg):  # type: ignore[misc]
            self._require(test(x, y), f"a{path} {relation} b{path}", msg, x, y)

    def _refute(self, assertion: Callable[[], None], account: str, msg: Any) -> None:
        try:
            assertion()
        except self.failureException:
            return
        self._fail(account, msg)

    def evaluate_if_both_tensors(self, a: Any, b: Any) -> tuple[Any, Any]:
        """The values of two tensors of a graph, from one run. Any other pair is given back as it is."""
        symbolic = all(tf.is_tensor(x) and not isinstance(x, EagerTensor) for x in (a, b))
        return self.evaluate((a, b)) if symbolic else (a, b)

    @_also_in_functions
    def assertAllEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        """Shapes and elements are equal. NaN equals NaN, and text equals its UTF-8 bytes."""
        self._compare(a, b, lambda x, y: (x == y) | (_is_nan(x) & _is_nan(y)), "to equal", msg)

    @_also_in_functions
    def assertNotAllEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        """`assertAllEqual` would fail."""
        self._refute(lambda: self.assertAllEqual(a, b), "All elements are equal", msg)

    @_also_in_functions
    def assertAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: Any = None) -> None:
        """Shapes are equal, and elements differ by at most `atol + rtol * abs(b)`. NaN is close to NaN."""

        def close(x: Array, y: Array) -> Any:
            if object in (x.dtype, y.dtype):
                return x == y
            wide = np.result_type(x, y, np.float64)  # in half precision, the tolerance itself would be rounded
            return np.isclose(x.astype(wide), y.astype(wide), rtol, atol, equal_nan=True)

        self._compare(a, b, close, f"to be within {atol=}, {rtol=} of", msg)

    @_also_in_functions
    def assertNotAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: Any = None) -> None:
        """`assertAllClose` would fail."""
        self._refute(lambda: self.assertAllClose(a, b, rtol, atol), "All elements are close", msg)

    @_also_in_functions
    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: Any = None,
    ) -> None:
        """`assertAllClose`, with the loosest of the tolerances that apply to the two dtypes."""
        a, b = map(np.asarray, self._values(a, b))
        by_dtype = {"float16": (half_rtol, half_atol), "bfloat16": (bfloat16_rtol, bfloat16_atol)}
        by_dtype |= dict.fromkeys(("float32", "complex64"), (float_rtol, float_atol))
        rtols, atols = zip((rtol, atol), *[by_dtype.get(x.dtype.name, (0, 0)) for x in (a, b)])
        self.assertAllClose(a, b, max(rtols), max(atols), msg)

    @_also_in_functions
    def assertNear(self, f1: Any, f2: Any, err: float, msg: Any = None) -> None:
        """Two numbers differ by at most `err`. NaN is near nothing."""
        x, y = (_array(value).item() for value in self._values(f1, f2))
        if not (x == y or abs(x - y) <= err):
            self._fail(f"{x} and {y} differ by more than {err}", msg)

    def assertArrayNear(self, farray1: Any, farray2: Any, err: float, msg: Any = None) -> None:
        """Elements differ by at most `err`."""
        self.assertAllClose(farray1, farray2, 0, err, msg)

    @_also_in_functions
    def assertNDArrayNear(self, ndarray1: Any, ndarray2: Any, err: float, msg: Any = None) -> None:
        """The Euclidean distance between the arrays is less than `err`."""
        x, y = map(_array, self._values(ndarray1, ndarray2))
        if not (distance := np.linalg.norm(np.ravel(x * 1.0 - y))) < err:
            self._fail(f"The arrays are {distance} apart, which is not less than {err}", msg)

    @_also_in_functions
    def _assert_ordered(self, a: Any, symbol: str, bound: Any) -> None:
        test = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}[symbol]
        x, y = map(_array, self._values(a, bound))
        self._require(test(x, y), f"all elements {symbol} {y}", None, x)

    def assertAllGreater(self, a: Any, comparison_target: Any) -> None:
        """Every element is greater than the target."""
        self._assert_ordered(a, ">", comparison_target)

    def assertAllGreaterEqual(self, a: Any, comparison_target: Any) -> None:
        """Every element is at least the target."""
        self._assert_ordered(a, ">=", comparison_target)

    def assertAllLess(self, a: Any, comparison_target: Any) -> None:
        """Every element is less than the target."""
        self._assert_ordered(a, "<", comparison_target)

    def assertAllLessEqual(self, a: Any, comparison_target: Any) -> None:
        """Every element is at most the target."""
        self._assert_ordered(a, "<=", comparison_target)

    @_also_in_functions
    def assertAllInRange(
        self,
        target: Any,
        lower_bound: Any,
        upper_bound: Any,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        """Every element is a real number between the bounds, which are allowed themselves unless they are open."""
        if (x := _array(*self._values(target))).dtype.kind not in "iuf":
            self._fail(f"Expected real numbers, but the dtype is {x.dtype}")
        self._assert_ordered(x, ">" if open_lower_bound else ">=", lower_bound)
        self._assert_ordered(x, "<" if open_upper_bound else "<=", upper_bound)

    @_also_in_functions
    def assertAllInSet(self, target: Any, expected_set: Any) -> None:
        """Every element is one of these."""
        x, allowed = map(_array, self._values(target, list(expected_set)))
        self._require(np.isin(x, allowed), f"only elements of {allowed}", None, x)

    @_also_in_functions
    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        """The value has this dtype, which may be NumPy's or TensorFlow's."""
        expected = expected_dtype.as_numpy_dtype if isinstance(expected_dtype, tf.DType) else expected_dtype
        found = target.dtype.numpy if isinstance(target, Operand) else np.asarray(*self._values(target)).dtype
        self.assertEqual(found, np.dtype(expected))

    def assertShapeEqual(self, input_a: Any, input_b: Any, msg: Any = None) -> None:
        """Two tensors or arrays have the same static shape."""
        if not all(isinstance(x, tf.Tensor | np.ndarray | np.generic) for x in (input_a, input_b)):
            raise TypeError(f"Expected tensors or arrays, but got a {type(input_a)} and a {type(input_b)}.")
        self.assertEqual(tuple(input_a.shape), tuple(input_b.shape), msg)

    @_also_in_functions
    def assertDictEqual(self, a: Any, b: Any, msg: Any = None) -> None:
        """Two dictionaries are equal, where floats need only be close. Their values may be tensors and arrays."""
        self.assertIsInstance(a, Mapping, msg)
        self.assertIsInstance(b, Mapping, msg)
        self.assertCountEqual(a, b, msg)
        for key in a:
            for path, x, y in self._paired(*self._values(a[key], b[key]), msg=msg, path=f"[{key!r}]"):  # type: ignore[misc]
                check = self.assertAllClose if x.dtype.kind == "f" else self.assertAllEqual
                check(x, y, msg=f"at {path}{f' : {msg}' if msg else ''}")
