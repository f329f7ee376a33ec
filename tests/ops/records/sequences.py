"""Connectionist temporal classification, and the fused recurrent cells."""

import numpy as np

from tests.ops.record import Call, Record, by_position

WIDE = ("float32", "float64")
LABELS, COUNTS, FRAMES = (
    np.int32([[1, 1, 2, 3, 1], [3, 2, 0, 0, 0], [2, 0, 0, 0, 0]]),
    np.int32([5, 2, 1]),
    np.int32([9, 4, 1]),
)
PLACES, VALUES = np.argwhere(LABELS), LABELS[LABELS > 0]
LONG = np.random.default_rng(0).integers(1, 63, (64, 32), np.int32)
LONG_FRAMES = np.full(64, 256, np.int32)


def loss_only(name):
    """No gradient flows from the second output."""
    return lambda tf, *inputs, **attrs: by_position(tf, name)(*inputs, **attrs).loss


def sparse_loss(tf, logits, **options):
    return tf.nn.ctc_loss(tf.SparseTensor(PLACES, VALUES, LABELS.shape), logits, None, FRAMES, **options)


def long_logits(a):
    return a(256, 64, 64, low=-4, high=4)


def lstm_inputs(a, *steps, batch=2, width=3, cells=4):
    weights = a(width + cells, 4 * cells) / np.sqrt(width, dtype=a.dtype)
    return (
        a(*steps, batch, width),
        a(batch, cells),
        a(batch, cells),
        weights,
        a(cells),
        a(cells),
        a(cells),
        a(4 * cells),
    )


def gru_inputs(a, batch=2, width=3, cells=4):
    return (
        a(batch, width),
        a(batch, cells),
        a(width + cells, 2 * cells) / 8,
        a(width + cells, cells) / 8,
        a(2 * cells),
        a(cells),
    )


def fused(name, inputs, *variants, **options):
    """`inputs(a, **sizes)` gives the operands."""
    return Record(
        name,
        lambda a: [Call(*inputs(a), **attrs) for attrs in variants or [{}]],
        ["float32"],
        bad=lambda a: [Call(*inputs(a)[:-1], a(7), **(variants or [{}])[0])] * ("Grad" not in name),
        looped=True,
        large=lambda a: Call(*inputs(a, batch=128, width=256, cells=256), **(variants or [{}])[0]),
        **{"differentiable": False, "slack": 4} | options,
    )


def with_kept(inputs, count, *steps):
    """Adds operands that are shaped like the outputs, as a gradient op takes."""
    return lambda a, batch=2, cells=4, **sizes: (
        *inputs(a, batch=batch, cells=cells, **sizes),
        *(a(*steps, batch, cells, low=0, high=1) for _ in range(count)),
    )


def sequence_inputs(a, **sizes):
    return np.array(3), *lstm_inputs(a, 3, **sizes)


PEEPHOLES = {"use_peephole": False}, {"use_peephole": True}
RECORDS = [
    Record(
        "CTCLoss",
        lambda a: [
            Call(a(9, 3, 5), PLACES, VALUES, FRAMES),
            Call(a(9, 3, 5), PLACES, VALUES, FRAMES, ctc_merge_repeated=False),
            Call(
                a(9, 3, 5),
                PLACES,
                VALUES,
                np.int32([5, 1, 0]),
                preprocess_collapse_repeated=True,
                ignore_longer_outputs_than_inputs=True,
            ),
        ],
        ["float32"],
        edges=lambda a: [
            Call(a(9, 3, 5), PLACES, VALUES, np.int32([5, 4, 1])),
            Call(a(9, 3, 5) * 10, PLACES, VALUES, FRAMES),
        ],
        bad=lambda a: [
            Call(a(9, 3, 5), PLACES, VALUES, np.int32([4, 4, 1])),
            Call(a(9, 3, 5), PLACES, -VALUES, FRAMES),
            Call(a(9, 3, 3), PLACES, VALUES, FRAMES),
            Call(a(9, 3, 5), PLACES, VALUES, FRAMES[:2]),
        ],
        function=loss_only("CTCLoss"),
        slack=10,
        looped=True,
        large=lambda a: Call(long_logits(a), np.argwhere(LONG), LONG.ravel(), LONG_FRAMES),
    ),
    Record(
        "CTCLoss",
        lambda a: [Call(a(9, 3, 5), PLACES, VALUES, FRAMES, ctc_merge_repeated=merge) for merge in (True, False)],
        ["float64"],
        function=loss_only("CTCLoss"),
        differs="TensorFlow adds the probabilities in float32",
        looped=True,
    ),
    Record(
        "CTCLossV2",
        lambda a: [Call(a(9, 3, 5), PLACES, VALUES, FRAMES)],
        ["float32"],
        differs="TensorFlow has no kernel for it on a CPU",
        looped=True,
    ),
    Record(
        "nn.ctc_loss",
        lambda a: [
            Call(LABELS, a(9, 3, 5), COUNTS, FRAMES),
            Call(LABELS, a(3, 9, 5), COUNTS * np.int32([1, 0, 1]), FRAMES, False, blank_index=-1),
        ],
        ["float32"],
        looped=True,
        slack=10,
        large=lambda a: Call(LONG, long_logits(a), np.full(64, 32), LONG_FRAMES),
    ),
    *[
        Record(
            "nn.ctc_loss",
            lambda a: [Call(np.int32([[1, 2, 0], [0, 0, 3], [4, 1, 0]]), a(9, 3, 5), [3, 3, 2], [9, 6, 4])],
            looped=True,
            slack=10,
            large=lambda a: None,
            **options,
        )
        for options in (
            {"dtypes": ["float32"], "differentiable": False},
            {"dtypes": ["float64"], "differs": "TensorFlow's gradient leaves out the labels that equal the blank"},
        )
    ],
    Record(
        "nn.ctc_loss",
        lambda a: [Call(a(9, 3, 5), blank_index=0)],
        ["float32"],
        bad=lambda a: [Call(a(9, 3, 5))],
        function=sparse_loss,
        looped=True,
        large=lambda a: None,
    ),
    Record(
        "CTCGreedyDecoder",
        lambda a: [Call(a(9, 3, 3), FRAMES, merge_repeated=True), Call(a(9, 3, 3), FRAMES - 1, blank_index=0)],
        WIDE,
        bad=lambda a: [Call(a(9, 3, 3), FRAMES, blank_index=3), Call(a(9, 3), FRAMES)],
        differentiable=False,
        looped=True,
        large=lambda a: Call(long_logits(a), LONG_FRAMES),
    ),
    Record(
        "CTCBeamSearchDecoder",
        lambda a: [
            Call(a(9, 3, 4), FRAMES, beam_width=10, top_paths=3, merge_repeated=False),
            Call(a(30, 8, 3), np.arange(0, 32, 4, np.int32), beam_width=3, top_paths=1),
        ],
        ["float32"],
        bad=lambda a: [Call(a(9, 3, 4), FRAMES, beam_width=n, top_paths=5) for n in (2, 9)],
        differentiable=False,
        slack=10,
        looped=True,
        large=lambda a: Call(a(64, 16, 32, low=-9, high=9), np.full(16, 64, np.int32), beam_width=100, top_paths=1),
    ),
    Record("nn.collapse_repeated", lambda a: [Call(a(4, 6, low=0), np.array([6, 3, 0, 5]))], ["int32"], looped=True),
    Record(
        "nn.ctc_unique_labels",
        lambda a: [Call(a(3, 6, low=0, high=3))],
        ["int32"],
        looped=True,
        large=lambda a: Call(LONG),
    ),
    fused("LSTMBlockCell", lstm_inputs, {}, {"use_peephole": True, "cell_clip": 0.5, "forget_bias": 0.0}),
    fused("LSTMBlockCellGrad", with_kept(lstm_inputs, 8), *PEEPHOLES),
    fused("BlockLSTM", sequence_inputs, *PEEPHOLES, differentiable=True),
    fused("BlockLSTMV2", sequence_inputs, *PEEPHOLES),  # TensorFlow's gradient has the gates in the wrong order
    fused("BlockLSTMGrad", with_kept(sequence_inputs, 9, 3), *PEEPHOLES),
    fused("BlockLSTMGradV2", with_kept(sequence_inputs, 9, 3), *PEEPHOLES),
    fused("GRUBlockCell", gru_inputs),
    fused("GRUBlockCellGrad", with_kept(gru_inputs, 4)),
]
