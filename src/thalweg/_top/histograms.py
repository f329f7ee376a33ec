"""Histograms with bins of equal width. Values beyond the range go to the first or the last bin."""

from typing import Any

from thalweg._engine.base import dtypes, errors
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._top.values import cast


def histogram_fixed_width(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """How many values fall in each bin."""
    return raw.HistogramFixedWidth(values, value_range, nbins, dtype=dtype, name=name)


def histogram_fixed_width_bins(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """The bin of each value."""
    x, nbins = convert_to_tensor(values), convert_to_tensor(nbins, dtypes.int32)
    bounds = convert_to_tensor(value_range, dtype_hint=x.dtype)
    if (known := static_value(nbins)) is not None and known < 1:
        raise errors.InvalidArgumentError(None, None, f"nbins must be positive, but is {known}.")
    if (known := static_value(bounds)) is not None and not (known.shape == (2,) and known[0] < known[1]):
        raise ValueError(f"value_range must be two rising numbers, but is {known}.")
    scaled = (x - bounds[0]) / (bounds[1] - bounds[0])
    count = cast(nbins, scaled.dtype)
    return cast(raw.Minimum(raw.Maximum(raw.Floor(scaled * count), 0), count - 1), dtype, name)
