"""Connectionist temporal classification: the loss, and two decoders. Inputs are logits of [time, batch, classes]."""

from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import arrays, dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.errors import BadOperand
from thalweg._engine.core import raw
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.activations import log_softmax
from thalweg._engine.ops.rules import no_work
from thalweg._engine.ops.sparse_places import largest
from thalweg._engine.primitives import Value
from thalweg._engine.routines import ctc
from thalweg._engine.routines.routine import threads

_WIDE = {dtypes.float32, dtypes.float64}
_RANKS = {"inputs": 3, "labels_indices": 2, "labels_values": 1, "sequence_length": 1}


def _checked_lengths(inputs: Value, lengths: Value) -> Value:
    sizes.merge(inputs.shape[1:2], lengths.shape, "the batch sizes of inputs and of sequence_length")
    if inputs.shape[2] == 0:
        raise BadOperand("there must be at least one class, the blank")
    p.check_indices(lengths, inputs.shape[0] + 1, "the sequence length")
    return p.cast(lengths, np.int64)


def _differs_from_last(x: Array) -> Array:
    """Along the last axis. The first element always does."""
    changed = np.empty(x.shape, bool)
    changed[..., :1], changed[..., 1:] = True, x[..., 1:] != x[..., :-1]
    return changed


def _label_rows(
    rows: Array, labels: Array, batch: int, classes: int, blank: int, collapse: bool
) -> tuple[Array, Array]:
    """Sparse labels as a matrix that is padded with blanks, and how many each row has. A blank ends a row."""
    if rows.size and (rows[0] < 0 or rows[-1] >= batch or np.count_nonzero(rows[1:] < rows[:-1])):
        raise BadOperand(f"the labels' rows must be in order, and lie in [0, {batch})")
    starts, real = _differs_from_last(rows), (labels != blank) & (labels < classes)
    if np.count_nonzero(labels < 0) or np.count_nonzero(real[1:] & ~(real[:-1] | starts[1:])):
        raise BadOperand(f"the labels must lie in [0, {classes}), and only padding may be the blank, {blank}")
    kept = real & (starts | _differs_from_last(labels)) if collapse else real
    counts = np.bincount(rows[kept], minlength=batch)
    matrix = np.full((batch, largest(counts)), blank)
    matrix[np.arange(matrix.shape[1]) < counts[:, None]] = labels[kept]
    return matrix, counts


def _align(scores: Array, chances: Array, labels: Array, counts: Array, lengths: Array, blank: int, merge: bool) -> Any:
    """The losses and their gradient. Examples of no length have zeros."""
    (time, batch, _), last = scores.shape, ctc.MARGIN + 2 * labels.shape[1]
    width = last + ctc.LANES + ctc.MARGIN
    classes = np.full((batch, width), blank)
    classes[:, ctc.MARGIN + 1 : last : 2] = labels
    forward, rows = (arrays.empty((threads(), count, width), dtypes.float64.numpy) for count in (time + 1, ctc.ROWS))
    losses, gradient = np.empty(batch, scores.dtype), arrays.copy(chances)
    operands = scores, lengths, classes, counts, merge, forward, rows, losses, gradient
    ctc.align(*operands, items=batch, cycles=40 * time * width)
    return losses + 0, gradient  # no negative zeros


def _define_loss(name: str, dtype: str, blank_is_first: bool, **allowed: Any) -> None:
    @raw_op(
        f"{name}(inputs: {dtype}, labels_indices: int64, labels_values: int32, sequence_length: int32) -> "
        f"loss: {dtype}, gradient: {dtype}",
        ranks=_RANKS,
        **allowed,
    )
    def loss(
        inputs: Value, indices: Value, values: Value, sequence_length: Value, *,
        preprocess_collapse_repeated: bool = False, ctc_merge_repeated: bool = True,
        ignore_longer_outputs_than_inputs: bool = False,
    ) -> list[Value]:  # fmt: skip
        def compute(scores: Array, chances: Array, indices: Array, values: Array, lengths: Array) -> Any:
            _, batch, classes = scores.shape
            blank = 0 if blank_is_first else classes - 1
            labels, counts = _label_rows(indices[:, 0], values, batch, classes, blank, preprocess_collapse_repeated)
            hurried = (counts > lengths) & (lengths > 0)
            if np.count_nonzero(hurried) and not ignore_longer_outputs_than_inputs:
                b = hurried.argmax()
                raise BadOperand(f"example {b} has {counts[b]} labels, but only {lengths[b]} frames")
            return _align(scores, chances, labels, counts, np.where(hurried, 0, lengths), blank, ctc_merge_repeated)

        sizes.merge(indices.shape, (values.shape[0], 2), "the shapes of labels_indices and of a pair for each label")
        lengths, scores = _checked_lengths(inputs, sequence_length), log_softmax.meaning(inputs)
        batch = sizes.merge(inputs.shape[1:2], lengths.shape)
        results = [(inputs.dtype, batch), (inputs.dtype, (inputs.shape[0], *batch, inputs.shape[2]))]
        return p.host_call(compute, [scores, p.exp(scores), indices, values, lengths], results)

    @loss.gradient
    def _(op: Applied, grad: Tensor, _: Tensor) -> Tensor:
        slopes = raw.PreventGradient(op.outputs[1], message="the CTC loss has no second derivative")
        return raw.ExpandDims(grad, -1) * slopes


_define_loss("CTCLoss", "T", blank_is_first=False, T=_WIDE)
_define_loss("CTCLossV2", "float32", blank_is_first=True)


def _sparse_rows(labels: Array, kept: Array) -> tuple[Array, Array, Array]:
    """The kept labels of each row, moved to its start, as the parts of a sparse tensor."""
    rows, columns = np.nonzero(kept)[0], kept.cumsum(1)[kept] - 1
    return np.stack([rows, columns], 1), labels[kept], np.array([len(kept), columns.max(initial=-1) + 1])


def _decoded_shapes(inputs: Tensor, lengths: Tensor, top_paths: int = 1, **_: Any) -> list[Any]:
    batch = inputs.shape.with_rank(3)[1:2].merge_with(lengths.shape)[0]
    return [shape for shape in ([None, 2], [None], [2]) for _ in range(top_paths)] + [[batch, top_paths]]


_DECODER: dict[str, Any] = {"T": _WIDE, "ranks": _RANKS, "shape": _decoded_shapes, "work": no_work}


@raw_op(
    "CTCGreedyDecoder(inputs: T, sequence_length: int32) -> "
    "decoded_indices: int64, decoded_values: int64, decoded_shape: int64, log_probability: T",
    differentiable=False,
    **_DECODER,
)
def greedy(inputs: Value, sequence_length: Value, *, merge_repeated: bool = False, blank_index: int = -1) -> Any:
    lengths = _checked_lengths(inputs, sequence_length)
    p.require_eager()
    time, _, classes = inputs.shape
    if not -classes <= blank_index < classes:
        raise BadOperand(f"blank_index is {blank_index}, but there are {classes} classes")
    best = inputs.argmax(2)
    labels, scores = best.T, np.take_along_axis(inputs, best[..., None], 2)[..., 0].T
    within = np.arange(time) < lengths[:, None]
    kept = within & (labels != blank_index % classes)
    if merge_repeated:
        kept &= _differs_from_last(labels)
    return *_sparse_rows(labels, kept), -scores.sum(1, np.float64, keepdims=True, where=within)


@raw_op(
    "CTCBeamSearchDecoder(inputs: T, sequence_length: int32) -> decoded_indices: top_paths * int64, "
    "decoded_values: top_paths * int64, decoded_shape: top_paths * int64, log_probability: T",
    differentiable=False,
    **_DECODER,
)
def beam_search(
    inputs: Value, sequence_length: Value, *, beam_width: int, top_paths: int, merge_repeated: bool = True
) -> Any:
    lengths = _checked_lengths(inputs, sequence_length)
    if not 1 <= top_paths <= beam_width:
        raise BadOperand(f"top_paths must be from 1 to beam_width, {beam_width}, but is {top_paths}")
    p.require_eager()
    (time, batch, classes), workers = inputs.shape, threads()
    paths, totals = np.full((batch, top_paths, time), -1), np.full((batch, top_paths), np.nan, inputs.dtype)
    ctc.search(
        log_softmax.meaning(inputs),
        lengths,
        np.empty((workers, time * beam_width + 1, len(ctc.NODE_FIELDS)), np.int64),
        np.empty((workers, len(ctc.REAL_FIELDS), beam_width)),
        np.empty((workers, len(ctc.INTEGER_FIELDS), beam_width), np.int64),
        np.full((workers, classes), -1),
        paths,
        totals,
        items=batch,
        cycles=time * beam_width * (4 * classes + 200),
    )
    kept = (paths >= 0) & _differs_from_last(paths) if merge_repeated else paths >= 0
    return *zip(*(_sparse_rows(paths[:, i], kept[:, i]) for i in range(top_paths))), totals
