"""From the many ways to give a window's movement to the attributes of a raw op.

One-dimensional windows run over images of height 1, so raw layouts have two or three spatial axes.
"""

import numbers
import operator
from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor

_IMAGES = {None: "NHWC", "NHWC": "NHWC", "NCHW": "NCHW"}
_LAYOUTS = {
    1: _IMAGES | {"NWC": "NHWC", "NCW": "NCHW"},
    2: _IMAGES,
    3: {None: "NDHWC", "NDHWC": "NDHWC", "NCDHW": "NCDHW"},
}


def layout_of(data_format: str | None, spatial: int) -> str:
    """The raw op's `data_format`."""
    if spatial not in _LAYOUTS:
        raise ValueError(f"There must be 1, 2 or 3 spatial axes, not {spatial}.")
    if data_format not in _LAYOUTS[spatial]:
        names = ", ".join(filter(None, _LAYOUTS[spatial]))
        raise ValueError(f"With {spatial} spatial axes, data_format must be one of {names}, not {data_format!r}.")
    return _LAYOUTS[spatial][data_format]


def per_axis(value: Any, layout: str, what: str, spatial: int) -> tuple[int, ...]:
    """A number, or one for each spatial axis, or one for each axis, as one for each of the layout's."""
    is_one = type(value) not in (list, tuple) and isinstance(value, (int, numbers.Integral))
    items: list[Any] = [1] if value is None else [value] if is_one else list(value)
    if len(items) not in (1, spatial, spatial + 2):
        raise ValueError(f"{what} must have 1, {spatial} or {spatial + 2} entries, but is {value!r}.")
    if len(items) <= spatial:
        items = [1, *items * (spatial // len(items))]
        items.insert(layout.index("C"), 1)
    if spatial == 1:
        items.insert(layout.index("H"), 1)
    return tuple(map(operator.index, items))


def movement(spatial: int, padding: Any, data_format: str | None, **vectors: Any) -> dict[str, Any]:
    """The attributes of a windowed op. `vectors` are those such as `strides`, which have an entry for each axis."""
    layout = layout_of(data_format, spatial)
    attrs: dict[str, Any] = {name: per_axis(value, layout, name, spatial) for name, value in vectors.items()}
    attrs["data_format"], attrs["padding"] = layout, padding
    if isinstance(padding, str | bytes):
        return attrs
    pairs = list(padding)
    if spatial == 3:
        raise ValueError(f"With 3 spatial axes, padding must be 'SAME' or 'VALID', not {padding!r}.")
    if len(pairs) != spatial + 2 or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise ValueError(f"padding must be 'SAME', 'VALID' or a pair for each of {spatial + 2} axes, not {padding!r}.")
    if spatial == 1:
        pairs.insert(layout.index("H"), (0, 0))
    return attrs | {"padding": "EXPLICIT", "explicit_paddings": [width for pair in pairs for width in pair]}


def with_height(x: Any, attrs: dict[str, Any]) -> Tensor:
    """Sequences as images of height 1."""
    return raw.ExpandDims(x, attrs["data_format"].index("H") - 4)


def without_height(images: Tensor, attrs: dict[str, Any]) -> Tensor:
    """The inverse of `with_height`."""
    return raw.Squeeze(images, squeeze_dims=(attrs["data_format"].index("H") - 4,))


def spatial_axes(data_format: str | None, *tensors: Tensor) -> int:
    """How many there are, by the first of the tensors whose rank is known, or else by the format."""
    for rank in (*(x.shape.rank for x in tensors), data_format and len(data_format)):
        if rank is not None:
            return int(rank) - 2
    raise ValueError("The number of spatial axes is needed, but no rank is known and data_format isn't given.")
