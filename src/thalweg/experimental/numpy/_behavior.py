"""Makes tensors behave like NumPy's arrays, on request. Until then, nothing here touches their classes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg._engine.base import dtypes, errors
from thalweg._engine.core import registry
from thalweg._engine.core.tensor import EagerTensor, Operand, Tensor

from . import _elementwise, _reductions, _shaping
from ._indexing import advanced_getitem, is_advanced
from ._products import matmul
from ._promotion import asarray, comparable, divisible, promoted, settings, to_dtype

Operator = Callable[[Any, Any], Any]
_PROMOTED = dtypes.NUMBERS | {dtypes.bool}
_PROMOTIONS: dict[str, Callable[..., list[Tensor]]] = {
    **dict.fromkeys(("eq", "ne", "lt", "le", "gt", "ge"), comparable),
    **{
        side + name: divisible if name == "truediv" else promoted
        for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
        for side in ("", "r")
    },
}


def _promotes(x: Operand, y: Any) -> bool:
    """Whether NumPy's rules apply. They don't to strings, nor to ragged tensors and other classes with their own."""
    known = isinstance(y, Operand | int | float | complex | list | tuple | np.ndarray | np.generic)
    return known and settings.promote_operators and x._dtype in _PROMOTED


def _promoting(plain: Operator, promote: Callable[..., list[Tensor]]) -> Operator:
    def operator(x: Operand, y: Any) -> Any:
        agree = y._dtype is x._dtype if isinstance(y, Operand) else type(y) in (int, float) and x._dtype.is_floating
        return plain(x, y) if agree or not _promotes(x, y) else plain(*promote(x, y))

    return operator


def _multiplying(plain: Operator, product: Operator) -> Operator:
    return lambda x, y: (product if _promotes(x, y) else plain)(x, y)


def _indexing(plain: Operator) -> Operator:
    def getitem(x: Tensor, key: Any) -> Tensor:
        holds_slices = type(key) is list and any(part is None or part is ... or type(part) is slice for part in key)
        parts = tuple(key) if isinstance(key, tuple) or holds_slices else (key,)
        whole_mask = isinstance(key, Operand) and key.dtype.is_bool and key.ndim  # which works at unknown rank too
        return advanced_getitem(x, parts) if not whole_mask and any(map(is_advanced, parts)) else plain(x, key)

    return getitem


def _listed(arguments: tuple[Any, ...]) -> Any:
    """Methods take a shape or a list of axes either as one argument or spread out."""
    return arguments[0] if len(arguments) == 1 else arguments


def _reshape(a: Tensor, *newshape: Any, order: str = "C") -> Tensor:
    """The same elements in another shape."""
    return _shaping.reshape(a, _listed(newshape), order)


def _transpose(a: Tensor, *spread: Any, axes: Any = None) -> Tensor:
    """The axes in the given order, or else reversed."""
    return _shaping.transpose(a, [*spread] if spread and isinstance(spread[0], int) else _listed(spread or (axes,)))


def _astype(a: Tensor, dtype: Any) -> Tensor:
    """The values in another dtype."""
    return asarray(a, to_dtype(dtype))


def _tolist(a: Tensor) -> Any:
    """The values as nested Python lists."""
    if not isinstance(a, EagerTensor):
        raise ValueError(f"{a!r} has no tolist(), because it is in a graph and has no value.")
    return a._array.tolist()


_METHODS = {
    "T": property(_shaping.transpose),
    "size": property(lambda a: a.shape.num_elements(), doc="The number of elements, or None if it is not known."),
    "data": property(lambda a: a, doc="The tensor itself."),
    "astype": _astype,
    "tolist": _tolist,
    "reshape": _reshape,
    "transpose": _transpose,
    "ravel": _shaping.ravel,
    "flatten": _shaping.flatten,
    "clip": _elementwise.clip,
    "max": _reductions.amax,
    "min": _reductions.amin,
    "mean": _reductions.mean,
    "__pos__": _elementwise.positive,
    "__round__": _elementwise.around,
}


def _install() -> None:
    registry.load_operators()
    for name, method in _METHODS.items():
        setattr(Tensor, name, method)
    wrappers: dict[str, tuple[Any, ...]] = {
        **{name: (_promoting, promote) for name, promote in _PROMOTIONS.items()},
        "matmul": (_multiplying, matmul),
        "rmatmul": (_multiplying, lambda y, x: matmul(x, y)),
        "getitem": (_indexing,),
    }
    for name, (wrap, *arguments) in wrappers.items():
        setattr(Operand, f"__{name}__", wrap(getattr(Operand, f"__{name}__"), *arguments))


def experimental_enable_numpy_behavior(prefer_float32: bool = False, dtype_conversion_mode: str = "legacy") -> None:
    """Gives all tensors NumPy's commonest methods and its indexing, for the rest of the process.

    In the mode "legacy" their operators also promote dtypes as NumPy does, and in the mode "off" they don't.
    With `prefer_float32`, a Python float on its own becomes float32 rather than float64.
    """
    if dtype_conversion_mode in ("safe", "all"):
        problem = f"Thalweg doesn't support dtype_conversion_mode={dtype_conversion_mode!r}, which needs weak tensors."
        raise errors.UnimplementedError(None, None, f'{problem} Use "legacy".')
    if dtype_conversion_mode not in ("legacy", "off"):
        raise ValueError(f'dtype_conversion_mode must be "legacy" or "off", not {dtype_conversion_mode!r}.')
    settings.prefer_float32, settings.promote_operators = bool(prefer_float32), dtype_conversion_mode == "legacy"
    if "T" not in vars(Tensor):
        _install()
