"""Conversions between floats and quantised tensors. With an `axis`, each position along it has its own range."""

from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor


def axis_attribute(x: Tensor, axis: int | None) -> int:
    """The raw ops take -1 for no axis, so a negative axis must be counted from the front."""
    if axis is None or axis >= 0:
        return -1 if axis is None else axis
    if x.shape.rank is None or axis < -x.shape.rank:
        raise ValueError(f"The axis {axis} needs a known rank of at least {-axis}, but the shape is {x.shape}.")
    return axis + x.shape.rank


def quantize(
    input: Any,
    min_range: Any,
    max_range: Any,
    T: Any,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    name: str | None = None,
    narrow_range: bool = False,
    axis: int | None = None,
    ensure_minimum_range: float = 0.01,
) -> Any:
    """Maps a range of floats, widened to hold 0, onto the levels of `T`. Returns those and the range that was used.

    MIN_COMBINED puts the ends of the range at the first and last levels. MIN_FIRST shifts that so that 0 is a level.
    SCALED only multiplies, so 0 is the level 0; with `narrow_range`, it leaves out the first level.
    """
    x = convert_to_tensor(input, dtype_hint=dtypes.float32)
    options = {
        "narrow_range": narrow_range,
        "axis": axis_attribute(x, axis),
        "ensure_minimum_range": ensure_minimum_range,
    }
    return raw.QuantizeV2(x, min_range, max_range, T=T, mode=mode, round_mode=round_mode, name=name, **options)


def dequantize(
    input: Any,
    min_range: Any,
    max_range: Any,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
    axis: int | None = None,
    narrow_range: bool = False,
    dtype: Any = dtypes.float32,
) -> Tensor:
    """The floats that `quantize` meant, given the range that it returned."""
    x = convert_to_tensor(input)
    options = {"narrow_range": narrow_range, "axis": axis_attribute(x, axis)}
    return raw.Dequantize(x, min_range, max_range, mode=mode, dtype=dtype, name=name, **options)


def quantized_concat(
    concat_dim: Any,
    values: Sequence[Any],
    input_mins: Sequence[Any],
    input_maxes: Sequence[Any],
    name: str | None = None,
) -> Any:
    """Joins quantised tensors in a range that covers them all. Returns the result and that range."""
    return raw.QuantizedConcat(concat_dim, values, input_mins, input_maxes, name=name)
