"""Ragged tensors as text."""

from typing import Any

import thalweg as tf
from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor
from thalweg.ragged._rows import fully_cut, rooted, true_places
from thalweg.ragged._tensor import RaggedTensor
from thalweg.ragged._vectors import take


def as_text(x: RaggedTensor, summarize: int | None) -> Tensor:
    """A string scalar that shows the value as nested lists, with `summarize` items from each end of each row."""
    dtype = x.row_splits.dtype
    items, partitions = fully_cut(rooted(x, dtype), "a tensor to print", dtype)
    if items.dtype is dtypes.string:
        items = "'" + tf.strings.regex_replace(items, r"(['\\])", r"\\\1") + "'"
    else:
        items = tf.strings.as_string(items)
    for rows in reversed(partitions):
        ids = rows.value_rowids()
        if summarize is not None and summarize >= 0:
            offsets = rows.offsets_in_rows()
            hidden = (offsets >= summarize) & (offsets < take(rows.row_lengths(), ids) - summarize)
            shown = true_places(~hidden | (offsets == summarize))
            items, ids = take(raw.SelectV2(hidden, "...", items), shown), take(ids, shown)
        items = "[" + raw.UnsortedSegmentJoin(items, ids, rows.nrows(), separator=", ") + "]"
    return items[0]


def string_format(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: Any = None) -> Tensor:
    """`tf.strings.format`."""
    inputs, (first, *pieces) = [inputs] if tf.is_tensor(inputs) else inputs, template.split(placeholder)
    if len(pieces) != len(inputs):
        raise ValueError(f"The template has {len(pieces)} placeholders, but there are {len(inputs)} inputs.")
    parts: list[Any] = [first]
    for x, piece in zip(inputs, pieces):
        text = as_text(x, summarize) if isinstance(x, RaggedTensor) else tf.strings.format("{}", [x], "{}", summarize)
        parts += [text, piece]
    return tf.strings.join(parts, name=name)
