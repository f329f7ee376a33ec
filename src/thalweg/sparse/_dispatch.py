"""What the ordinary functions do with a SparseTensor. This is imported when the first one is made."""

from collections.abc import Callable
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import dispatch, raw
from thalweg._engine.core.dispatch import Handler
from thalweg._engine.core.sparse_tensor import SparseTensor
from thalweg._engine.core.tensor import Tensor
from thalweg.sparse._conversion import as_int64
from thalweg.sparse._features import check_count_options, sparse_weights

_KEEPING_ZEROS = "abs asin asinh atan atanh bessel_i1e erf expm1 log1p negative sign sin sinh sqrt square tan tanh"


def _handles(api: Any, parameter: str) -> Callable[[Callable[..., Any]], None]:
    """Unlike `dispatch.handles`, it doesn't look into lists: no function here takes a list of SparseTensors."""
    return lambda function: dispatch.register(
        api, Handler(function, [parameter], lambda x: isinstance(x, SparseTensor))
    )


def _on_values(path: str, parameter: str) -> None:
    api = dispatch.find(path)
    _handles(api, parameter)(lambda x, *args, **kwargs: x.with_values(api(x.values, *args, **kwargs)))


# TensorFlow applies bessel_i0e to the values alone too, although it is 1 at zero.
for _name in ("cast", *[f"math.{name}" for name in (*_KEEPING_ZEROS.split(), "bessel_i0e")]):
    _on_values(_name, "x")
for _name in ("identity", "stop_gradient"):
    _on_values(_name, "input")


def _measure(path: str, measure: Callable[[Tensor], Tensor]) -> None:
    @_handles(path, "input")
    def _(x: SparseTensor, out_type: Any, name: str | None) -> Tensor:
        return raw.Cast(measure(x.dense_shape), DstT=out_type or dtypes.int32, name=name)


_measure("shape", lambda sizes: sizes)
_measure("size", lambda sizes: raw.Prod(sizes, 0))
_handles("rank", "input")(lambda x, name: raw.Size(x.dense_shape, name=name))


@_handles("math.bincount", "arr")
def _bincount(
    arr: SparseTensor,
    weights: Any,
    minlength: Any,
    maxlength: Any,
    dtype: Any,
    name: str | None,
    axis: Any,
    binary_output: bool,
) -> Tensor:
    check_count_options(weights, axis, binary_output)
    own = sparse_weights(arr, weights, dtype)
    if axis != -1:
        dense_bincount = dispatch.find("math.bincount")
        return dense_bincount(
            arr.values, None if weights is None else own, minlength, maxlength, dtype, name, axis, binary_output
        )
    ids = as_int64(arr.values)
    size = raw.Maximum(raw.Max(ids, 0) + 1, as_int64(0 if minlength is None else minlength))
    size = size if maxlength is None else raw.Minimum(size, as_int64(maxlength))
    return raw.SparseBincount(arr.indices, ids, arr.dense_shape, size, own, binary_output=binary_output, name=name)
