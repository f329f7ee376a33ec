"""Ops that split strings into tokens, and join them again."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.dtypes import INDICES
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.strings import STRING, string_op
from thalweg._engine.primitives import Value
from thalweg._engine.routines.text import joined_runs, lengths, splits_of, string_array

_SINGLE_BYTES = string_array(bytes([byte]) for byte in range(256))


def _join(separator: bytes, *parts: Array) -> list[Array]:
    shape = max((part.shape for part in parts), key=len)
    columns = [part.reshape(-1).tolist() if part.ndim == len(shape) else repeat(part.item()) for part in parts]
    return [string_array(map(separator.join, zip(*columns)), math.prod(shape)).reshape(shape)]


def _joined_shape(inputs: list[Tensor], separator: str) -> Any:
    return next((x.shape for x in inputs if x.shape.rank), None)


@string_op("StringJoin(inputs: N * string) -> output: string", shape=_joined_shape)
def string_join(inputs: list[Value], *, separator: str = "") -> Value:
    shape: sizes.Shape = ()
    for x in inputs:
        if x.ndim:
            shape = sizes.merge(shape or x.shape, x.shape, "the shapes of the inputs that aren't scalars")
    return p.host_call(partial(_join, separator.encode()), inputs, [(STRING, shape)])[0]


def _join_rows(separator: bytes, rows: Array) -> list[Array]:
    return [string_array(map(separator.join, rows.tolist()), len(rows))]


@string_op(
    "ReduceJoin(inputs: string, reduction_indices: int32) -> output: string",
    shape=lambda inputs, axes, keep_dims, separator: [None] * inputs.ndim if keep_dims and inputs.ndim else None,
)
def reduce_join(inputs: Value, reduction_indices: Value, *, keep_dims: bool = False, separator: str = "") -> Value:
    # The axis that is named first varies fastest.
    axes = [p.axis_of(axis, inputs.ndim) for axis in p.to_array(reduction_indices).reshape(-1).tolist()[::-1]]
    if len(set(axes)) < len(axes):
        raise BadOperand(f"the axes {axes[::-1]} name one twice")
    kept = [axis for axis in range(inputs.ndim) if axis not in axes]
    count, width = (math.prod(inputs.shape[axis] for axis in group) for group in (kept, axes))
    rows = p.reshape(p.transpose(inputs, kept + axes), (count, width))
    (joined,) = p.host_call(partial(_join_rows, separator.encode()), [rows], [(STRING, (count,))])
    return p.reshape(joined, [1 if i in axes else n for i, n in enumerate(inputs.shape) if keep_dims or i in kept])


def _join_segments(separator: bytes, strings: Array, ids: Array, count: Array) -> list[Array]:
    inner = strings.shape[ids.ndim :]
    width = math.prod(inner)
    cells = (ids.reshape(-1, 1).astype(np.int64) * width + np.arange(width)).reshape(-1)
    splits = splits_of(np.bincount(cells, minlength=int(count) * width))
    ordered = strings.reshape(-1)[cells.argsort(kind="stable")]
    return [joined_runs(ordered, splits[:-1], splits[1:], separator).reshape(int(count), *inner)]


@string_op(
    "UnsortedSegmentJoin(inputs: string, segment_ids: Tindices, num_segments: Tnumsegments) -> output: string",
    Tindices=INDICES,
    Tnumsegments=INDICES,
    ranks={"num_segments": 0},
)
def unsorted_segment_join(inputs: Value, segment_ids: Value, num_segments: Value, *, separator: str = "") -> Value:
    sizes.merge(inputs.shape[: segment_ids.ndim], segment_ids.shape, "the leading sizes of inputs and segment_ids")
    shape = p.checked_shape((*p.to_sizes(p.reshape(num_segments, (1,))), *inputs.shape[segment_ids.ndim :]))
    p.check_indices(segment_ids, shape[0], "the segment id")
    join = partial(_join_segments, separator.encode())
    return p.host_call(join, [inputs, segment_ids, num_segments], [(STRING, shape)])[0]


def _owners(counts: Array) -> tuple[Array, Array]:
    """For each item of some consecutive rows, its row and its place in that row."""
    rows = np.arange(len(counts)).repeat(counts)
    return rows, np.arange(len(rows)) - splits_of(counts)[rows]


def _flattened(rows: Iterable[list[bytes]]) -> tuple[Array, Array]:
    """The tokens of all rows, and how many each has."""
    tokens: list[bytes] = []
    # Each row's list dies at once. Keeping them all would set off the garbage collector again and again.
    ends = np.fromiter(chain([0], map(len, map(tokens.__iadd__, rows))), np.int64)
    return string_array(tokens, len(tokens)), ends[1:] - ends[:-1]


def _sparse(tokens: Array, counts: Array) -> tuple[Array, Array, Array]:
    return np.stack(_owners(counts), 1), tokens, np.array([len(counts), counts.max(initial=0)])


def _split_op(name: str, separator: str) -> Any:
    return string_op(
        f"{name}(input: string, {separator}: string) -> indices: int64, values: string, shape: int64",
        ranks={"input": 1, separator: 0},
        shape=lambda *inputs, **attrs: ([None, 2], [None], [2]),
    )


@_split_op("StringSplit", "delimiter")
def string_split(input: Value, delimiter: Value, *, skip_empty: bool = True) -> tuple[Value, Value, Value]:
    p.require_eager()
    strings, delimiters = input.tolist(), delimiter.item()
    if not delimiters:
        return _sparse(_SINGLE_BYTES.take(np.frombuffer(b"".join(strings), np.uint8)), lengths(input))
    first = delimiters[:1]
    if len(delimiters) > 1:
        strings = map(bytes.translate, strings, repeat(bytes.maketrans(delimiters, first * len(delimiters))))
    tokens, counts = _flattened(map(bytes.split, strings, repeat(first)))
    kept = lengths(tokens) > 0 if skip_empty else (lengths(input) > 0).repeat(counts)
    return _sparse(tokens[kept], np.diff(splits_of(kept)[splits_of(counts)]))


@_split_op("StringSplitV2", "sep")
def string_split_v2(input: Value, sep: Value, *, maxsplit: int = -1) -> tuple[Value, Value, Value]:
    p.require_eager()
    if maxsplit == 0:  # not even white space is taken off
        return _sparse(input, np.ones(len(input), np.int64))
    tokens, counts = _flattened(map(bytes.split, input.tolist(), repeat(sep.item() or None), repeat(maxsplit)))
    if (
        maxsplit > 0 and not sep.item()
    ):  # unlike Python, TensorFlow gives what follows the last split even if it is empty
        ends_there = counts == maxsplit
        tokens, counts = np.insert(tokens, counts.cumsum()[ends_there], b""), counts + ends_there
    return _sparse(tokens, counts)


def checked_splits(splits: Array, count: int, name: str) -> Array:
    """Row splits as int64, if they rise from 0 to the number of values."""
    if not len(splits) or splits[0] != 0 or splits[-1] != count or (splits[1:] < splits[:-1]).any():
        raise BadOperand(f"{name} must rise from 0 to {count}, the number of values")
    return splits.astype(np.int64, copy=False)


@string_op(
    "StringNGrams(data: string, data_splits: Tsplits) -> ngrams: string, ngrams_splits: Tsplits",
    Tsplits=INDICES,
    ranks={"data": 1, "data_splits": 1},
    shape=lambda data, data_splits, **attrs: ([None], data_splits.shape.with_rank(1)),
)
def string_ngrams(
    data: Value,
    data_splits: Value,
    *,
    separator: str,
    ngram_widths: tuple[int, ...],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[Value, Value]:
    if min(ngram_widths, default=1) < 1:
        raise BadOperand(f"ngram_widths must be positive, but are {list(ngram_widths)}")
    if max((abs(pad_width), *ngram_widths)) >= 2**31:
        raise BadOperand(f"ngram_widths and pad_width must fit int32, but are {list(ngram_widths)} and {pad_width}")
    if preserve_short_sequences and pad_width < 0 and not ngram_widths:
        raise BadOperand("pad_width can't be negative when there are no ngram_widths to take it from")
    p.require_eager()
    counts = np.diff(checked_splits(data_splits, len(data), "data_splits"))
    if not len(data):
        return data, data_splits
    widths = np.array(ngram_widths, np.int64)
    pads = widths - 1 if pad_width < 0 else np.minimum(widths - 1, pad_width)
    grams = np.maximum(counts[:, None] + 2 * pads - widths + 1, 0)  # for each row and width
    short = (counts > 0) & ~grams.any(1) & preserve_short_sequences
    margin = max(pads.max(initial=0), pad_width * short.any())

    # With each row padded once, as widely as any width needs, each n-gram is a run of consecutive tokens.
    regions = np.full((len(counts), 3), margin)
    regions[:, 1] = counts
    part = (np.arange(regions.size) % 3).astype(np.int8).repeat(regions.reshape(-1))
    padded = np.array([left_pad.encode(), b"", right_pad.encode()], object).take(part)
    padded[part == 1] = data
    firsts = splits_of(counts + 2 * margin)[:-1, None] + (margin - np.array([*pads, pad_width]))
    spans = np.empty(firsts.shape, np.int64)
    spans[:, :-1], spans[:, -1] = widths, counts + 2 * pad_width
    grams = np.concatenate([grams, short[:, None]], 1)
    cells, places = _owners(grams.reshape(-1))
    starts = firsts.reshape(-1)[cells] + places
    return joined_runs(padded, starts, starts + spans.reshape(-1)[cells], separator.encode()), splits_of(grams.sum(1))
