"""Connectionist temporal classification: labelling sequences whose alignment with the labels is unknown."""

import math
from typing import Any

from thalweg._engine.base import dtypes
from thalweg._engine.core import raw
from thalweg._engine.core.conversion import convert_to_tensor
from thalweg._engine.core.sparse_tensor import SparseTensor
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.shapes import shape_of
from thalweg.nn._casts import cast_like, widened


def _int32(x: Any) -> Tensor:
    return raw.Cast(x, DstT=dtypes.int32)


def _columns(matrix: Tensor) -> Tensor:
    return raw.Range(0, shape_of(matrix)[1], 1)


def _within(labels: Tensor, lengths: Any) -> Tensor:
    return _columns(labels) < raw.ExpandDims(_int32(lengths), 1)


def _with_blank_last(logits: Tensor, labels: Tensor, blank_index: Any) -> tuple[Tensor, Tensor]:
    """The logits and labels, with the classes renumbered as the raw op needs."""
    if isinstance(blank_index, int) and blank_index == -1:
        return logits, labels
    classes, blank = shape_of(logits)[2], _int32(blank_index)
    blank = raw.SelectV2(blank < 0, blank + classes, blank)
    order = raw.Range(0, classes, 1)
    order = raw.SelectV2(order == classes - 1, blank, order + _int32(order >= blank))
    # A label beyond the classes would pass for padding. As a negative one, it is refused.
    moved = raw.SelectV2(labels >= classes, -1, labels - _int32(labels > blank))
    return raw.GatherV2(logits, order, 2), raw.SelectV2(labels == blank, classes - 1, moved)


def _dense_loss(labels: Tensor, logits: Tensor, counts: Tensor, lengths: Tensor, blank: Any, name: Any) -> Tensor:
    """The raw op's blank is an added copy of that class. The original stays only for rows that use it as a label."""
    (frames, _, classes), within = (shape_of(logits)[axis] for axis in range(3)), _within(labels, counts)
    blank = raw.SelectV2(_int32(blank) < 0, _int32(blank) + classes, _int32(blank))
    is_label = raw.Any(within & raw.Equal(labels, blank), 1)
    is_read = raw.ExpandDims(raw.Range(0, frames, 1), 1) < lengths
    logits = raw.SelectV2(raw.ExpandDims(is_read, 2), logits, 0)
    is_dropped = raw.ExpandDims(~is_label, 1) & raw.Equal(raw.Range(0, classes, 1), blank)
    extended = raw.ConcatV2([raw.SelectV2(is_dropped, -math.inf, logits), raw.GatherV2(logits, [blank], 2)], 2)

    indices = raw.Where(within)
    values = raw.GatherNd(raw.SelectV2(labels >= classes, -1, labels), indices)  # or one would pass for the copy
    loss = raw.CTCLoss(extended, indices, values, lengths, ignore_longer_outputs_than_inputs=True, name=name).loss
    # Where the blank is there twice, it has made every path less likely by the same factor.
    excess = raw.SelectV2(is_read & is_label, raw.Log1p(raw.GatherV2(raw.Softmax(logits), blank, 2)), 0)
    return raw.SelectV2(counts > lengths, math.inf, loss - raw.Sum(excess, 0))


def ctc_loss(
    labels: Any,
    logits: Any,
    label_length: Any,
    logit_length: Any,
    logits_time_major: bool = True,
    unique: Any = None,
    blank_index: Any = None,
    name: str | None = None,
) -> Tensor:
    """For each example, minus the log-probability of its labels, summed over all their alignments with the frames.

    The logits are [time, batch, classes], or batch first. Labels are either a padded matrix with `label_length`, and
    the blank is class 0 by default; or sparse, and `blank_index` is needed. With no alignment the loss is infinite,
    though more sparse labels than frames are an error. `unique` only speeds up TensorFlow.
    """
    wide = widened(logits := convert_to_tensor(logits))
    wide, lengths = wide if logits_time_major else raw.Transpose(wide, [1, 0, 2]), _int32(logit_length)
    if not isinstance(labels, SparseTensor):
        blank = 0 if blank_index is None else blank_index
        return cast_like(_dense_loss(_int32(labels), wide, _int32(label_length), lengths, blank, name), logits)
    if blank_index is None:
        raise ValueError("Sparse labels need a blank_index.")
    wide, values = _with_blank_last(wide, _int32(labels.values), blank_index)
    return cast_like(raw.CTCLoss(wide, labels.indices, values, lengths, name=name).loss, logits)


def ctc_greedy_decoder(
    inputs: Any, sequence_length: Any, merge_repeated: bool = True, blank_index: int | None = None
) -> tuple[list[SparseTensor], Tensor]:
    """The best class at each frame, without blanks (by default the last class); and minus the sum of its logits."""
    *decoded, scores = raw.CTCGreedyDecoder(
        inputs, sequence_length, merge_repeated=merge_repeated, blank_index=blank_index
    )
    return [SparseTensor(*decoded)], scores


def search(inputs: Any, sequence_length: Any, **attrs: Any) -> tuple[list[SparseTensor], Tensor]:
    """The raw beam search, with its paths as sparse tensors."""
    *decoded, scores = raw.CTCBeamSearchDecoder(inputs, sequence_length, **attrs)
    return [SparseTensor(*parts) for parts in zip(*decoded)], scores


def ctc_beam_search_decoder(
    inputs: Any, sequence_length: Any, beam_width: int = 100, top_paths: int = 1
) -> tuple[list[SparseTensor], Tensor]:
    """The likeliest labellings, best first, and their log-probabilities. The blank is the last class."""
    return search(inputs, sequence_length, beam_width=beam_width, top_paths=top_paths, merge_repeated=False)


def _packed(labels: Tensor, kept: Tensor, width: Tensor) -> Tensor:
    """The kept labels of each row, moved to its start and padded with zeros."""
    batch, places = shape_of(labels)[0], raw.Cumsum(_int32(kept), 1, exclusive=True)
    places = raw.SelectV2(kept, places + raw.ExpandDims(raw.Range(0, batch, 1) * width, 1), -1)
    return raw.Reshape(raw.UnsortedSegmentSum(labels, places, batch * width), [batch, width])


def collapse_repeated(labels: Any, seq_length: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Padded rows of labels with each run of equal ones merged, and their new lengths."""
    labels, lengths = convert_to_tensor(labels), convert_to_tensor(seq_length)
    changed = raw.ConcatV2([raw.Fill(shape_of(labels[:, :1]), True), raw.NotEqual(labels[:, 1:], labels[:, :-1])], 1)
    kept = changed & _within(labels, lengths)
    counts = raw.Sum(_int32(kept), 1)
    return raw.Identity(_packed(labels, kept, raw.Maximum(raw.Max(counts, 0), 0)), name=name), cast_like(
        counts, lengths
    )


def ctc_unique_labels(labels: Any, name: str | None = None) -> list[Tensor]:
    """Each row's distinct labels in order of appearance, padded with zeros; and the place of each label among them."""
    labels = raw.Cast(labels, DstT=dtypes.int64)
    columns, width = _columns(labels), shape_of(labels)[1]
    firsts = raw.Min(raw.SelectV2(raw.Equal(raw.ExpandDims(labels, 2), raw.ExpandDims(labels, 1)), columns, width), 2)
    new = raw.Equal(firsts, columns)
    places = raw.GatherV2(raw.Cumsum(_int32(new), 1, exclusive=True), firsts, 1, batch_dims=1, name=name)
    return [_packed(labels, new, width), places]
