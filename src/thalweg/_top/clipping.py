"""Limiting values and norms."""

import math
from collections.abc import Sequence
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.indexed_slices import IndexedSlices, map_values
from thalweg._engine.core.tensor import Tensor
from thalweg.linalg import global_norm
from thalweg.math import reduce_sum


def _shaped_like(t: Tensor, clipped: Tensor) -> Tensor:
    if not t.shape.is_compatible_with(clipped.shape):
        raise ValueError(f"The limits would broadcast the tensor from shape {t.shape} to {clipped.shape}.")
    return clipped


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    """Moves each element into the range. Where the limits cross, the lower one wins.

    Of IndexedSlices, only the values are clipped.
    """
    if isinstance(t, IndexedSlices):
        return map_values(t, lambda values: clip_by_value(values, clip_value_min, clip_value_max, name))
    t = convert_to_tensor(t)
    return _shaped_like(t, raw.Maximum(raw.Minimum(t, clip_value_max), clip_value_min, name=name))


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    """Scales down, where needed, so that the Euclidean norm over `axes` (by default, all) is at most `clip_norm`.

    IndexedSlices stay sparse. With `axes`, the norms are those of their values.
    """
    t = map_values(t, convert_to_tensor)
    values = t.values if isinstance(t, IndexedSlices) else t
    measured = t if axes is None and getattr(t, "dense_shape", None) is not None else values  # adds up repeated rows
    norm = raw.Sqrt(reduce_sum(raw.Square(measured), axes, keepdims=True))
    return map_values(t, lambda x: _shaped_like(x, raw.RealDiv(x * clip_norm, raw.Maximum(norm, clip_norm), name=name)))


def clip_by_global_norm(
    t_list: Sequence[Any], clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Tensor | None], Tensor]:
    """Scales all the tensors alike, so that their global norm is at most `clip_norm`. Nones stay None.

    Returns them and the norm before clipping, which `use_norm` may supply. If it isn't finite, all results are NaN.
    """
    norm = global_norm(t_list) if use_norm is None else use_norm
    tensors = [None if t is None else map_values(t, convert_to_tensor) for t in t_list]
    norm = convert_to_tensor(norm, dtype_hint=next((t.dtype for t in tensors if t is not None), None))
    scale = raw.SelectV2(raw.IsFinite(norm), raw.Minimum(clip_norm / norm, 1), math.nan)
    return [None if t is None else map_values(t, lambda x: raw.Mul(x, scale, name=name)) for t in tensors], norm
