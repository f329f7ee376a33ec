"""Functions that make one string from several."""

from collections.abc import Sequence
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import constant, convert_to_tensor
from thalweg._engine.core.tensor import Operand, Tensor


def join(inputs: Sequence[Any], separator: str = "", name: str | None = None) -> Tensor:
    """Joins tensors of one shape, element by element. Scalars go with every element."""
    parts = list(inputs)
    return raw.StringJoin(parts, separator=separator, name=name) if parts else constant("")


def reduce_join(
    inputs: Any, axis: Any = None, keepdims: bool = False, separator: str = "", name: str | None = None
) -> Tensor:
    """Joins along the axes, of which the first varies fastest. By default, joins all elements in their order."""
    inputs = convert_to_tensor(inputs, dtypes.string)
    if axis is None:
        rank = inputs.shape.rank
        axis = raw.Range(raw.Rank(inputs) - 1, -1, -1) if rank is None else list(range(rank))[::-1]
    return raw.ReduceJoin(inputs, axis, keep_dims=keepdims, separator=separator, name=name)


def unsorted_segment_join(
    inputs: Any, segment_ids: Any, num_segments: Any, separator: str = "", name: str | None = None
) -> Tensor:
    """Joins the slices that have each segment id, in their order."""
    return raw.UnsortedSegmentJoin(inputs, segment_ids, num_segments, separator=separator, name=name)


def format(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None) -> Tensor:
    """The template with a tensor in each placeholder, showing `summarize` elements at each end of each axis."""
    inputs = [inputs] if isinstance(inputs, Operand) else list(inputs)
    if (count := template.count(placeholder)) != len(inputs):
        raise ValueError(f"The template has {count} placeholders, but there are {len(inputs)} inputs.")
    return raw.StringFormat(inputs, template=template, placeholder=placeholder, summarize=summarize, name=name)
