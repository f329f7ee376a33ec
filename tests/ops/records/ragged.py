"""The ragged raw ops. `tests/ragged/` covers the public functions."""

import numpy as np

from tests.ops.record import Call, Record, by_position

FLOATS = ("float32", "float64")
ANY = (*FLOATS, "string")
ROWS = 100_000


def ints(*values):
    return np.array(values, np.int64)


SPLITS, OUTER = ints(0, 3, 3, 4, 6), ints(0, 2, 2, 4)
BY_SPLITS = {"row_partition_types": ["ROW_SPLITS"]}


def many_splits(rows=ROWS):
    return np.concatenate([[0], np.random.default_rng(0).integers(0, 20, rows).cumsum()])


def many(a, rows=ROWS, **limits):
    return many_splits(rows), a(many_splits(rows)[-1], **limits)


def boxed_and_back(tf, nested, values, batched):
    encoded = by_position(tf, "RaggedTensorToVariant")(nested, values, batched_input=batched)
    ranks = {"input_ragged_rank": len(nested) - batched, "output_ragged_rank": len(nested)}
    return by_position(tf, "RaggedTensorFromVariant")(encoded, **ranks, Tvalues=values.dtype)


def unboxed_values(tf, splits, values):
    encoded = by_position(tf, "RaggedTensorToVariant")([splits], values, batched_input=True)
    return by_position(tf, "RaggedTensorToVariantGradient")(encoded, splits, tf.shape(values), Tvalues=values.dtype)


def crossing(order, hashed=False):
    kind = "int64" if hashed else "string"
    options = {"num_buckets": 1000 * hashed, "hash_key": 5, "out_values_type": kind, "out_row_splits_type": "int64"}
    return {"input_order": order, "hashed_output": hashed, **options}


RECORDS = [
    Record(
        "RaggedGather",
        lambda a: [
            Call([SPLITS], a(6), ints(3, 0, 0, 1), OUTPUT_RAGGED_RANK=1),
            Call([OUTER, SPLITS], a(6, 2), ints([2, 0], [1, 2]), OUTPUT_RAGGED_RANK=3),
        ],
        ANY,
        edges=lambda a: [Call([SPLITS], a(6), ints(), OUTPUT_RAGGED_RANK=1)],
        bad=lambda a: [
            Call([splits], a(6), ints(index), OUTPUT_RAGGED_RANK=1)
            for splits, index in ((SPLITS, 4), (SPLITS, -1), (ints(0, 9), 0), (ints(0, 4, 2, 6), 1))
        ],
        looped=True,
        large=lambda a: Call([many(a)[0]], many(a)[1], np.arange(ROWS)[::-1].copy(), OUTPUT_RAGGED_RANK=1),
    ),
    Record(
        "RaggedRange",
        lambda a: [Call(a.of([0, 5, 2]), a.of([3, 1, 2]), a.of(1)), Call(a.of(9), a.of([2, 20]), a.of([-3, 4]))],
        ("int32", "int64", "float32"),
        edges=lambda a: [Call(a.of([]), a.of([]), a.of(1)), Call(a.of(0), a.of(1), a.of(0.25))],
        bad=lambda a: [Call(a(2), a(2), a.of(0)), Call(a(2), a(3), a.of(1)), Call(a(2, 2), a.of(1), a.of(1))],
        differentiable=False,
        looped=True,
        large=lambda a: Call(a(ROWS), a(ROWS, low=2, high=20), a.of(1)),
    ),
    Record(
        "RaggedTensorToSparse",
        lambda a: [Call([SPLITS], a(6)), Call([OUTER, SPLITS], a(6, 2))],
        ANY,
        edges=lambda a: [Call([ints(0, 0)], a(0))],
        bad=lambda a: [Call([SPLITS], a(5)), Call([ints(1, 6)], a(6))],
        looped=True,
        large=lambda a: Call([many(a)[0]], many(a)[1]),
    ),
    Record(
        "RaggedTensorToTensor",
        lambda a: [
            Call(-1, a(6), a(), [SPLITS], **BY_SPLITS),
            Call([4, 1, 2, 2], a(6, 2), a(2), [OUTER, SPLITS], row_partition_types=["ROW_SPLITS"] * 2),
            Call(
                [-1, 2],
                a(4),
                a(),
                [ints(4)[0, ...], ints(0, 0, 0, 2)],
                row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"],
            ),
        ],
        ANY,
        edges=lambda a: [Call(-1, a(0), a(), [ints(0, 0)], **BY_SPLITS)],
        bad=lambda a: [
            Call([4, 3, 1], a(6, 2), a(), [SPLITS], **BY_SPLITS),
            Call(-1, a(6, 2), a(3), [SPLITS], **BY_SPLITS),
        ],
        looped=True,
        large=lambda a: Call(-1, many(a)[1], a(), [many(a)[0]], **BY_SPLITS),
    ),
    *[
        Record(
            name,
            lambda a, batched=batched: [Call([SPLITS], a(6), batched), Call([OUTER, SPLITS], a(6, 2), batched)],
            FLOATS,
            function=boxed_and_back,
            looped=True,
            large=lambda a, batched=batched: Call([many(a, 1000)[0]], a(many_splits(1000)[-1], 100), batched),
        )
        for name, batched in (("RaggedTensorToVariant", True), ("RaggedTensorFromVariant", False))
    ],
    Record(
        "RaggedTensorToVariantGradient",
        lambda a: [Call(SPLITS, a(6, 2))],
        FLOATS,
        function=unboxed_values,
        differentiable=False,
        looped=True,
        large=lambda a: Call(many_splits(1000), a(many_splits(1000)[-1], 100)),
    ),
    Record(
        "RaggedBincount",
        lambda a: [
            Call(SPLITS, ints(1, 1, 0, 7, 2, 1), 3, a(6)),
            Call(SPLITS, ints(1, 1, 0, 7, 2, 1), 3, a(0), binary_output=True),
        ],
        ("float32", "int32"),
        bad=lambda a: [Call(ints(0, 3), ints(1, 1), 3, a(0)), Call(ints(0, 2), ints(1, -1), 3, a(0))],
        differentiable=False,
        looped=True,
        large=lambda a: Call(many_splits(), np.arange(many_splits()[-1]) % 10, 10, many(a)[1]),
    ),
    Record(
        "RaggedCross",
        lambda a: [
            Call([a(6), a(6)], [SPLITS, SPLITS], [], [], [], [], **crossing("RR", hashed=True)),
            Call([a(6)], [SPLITS], [ints([0, 0], [3, 0], [3, 1])], [a(3)], [ints(4, 2)], [a(4, 2)], **crossing("DRS")),
        ],
        ("int64", "string"),
        bad=lambda a: [Call([a(6)], [SPLITS], [], [], [], [a(3, 1)], **crossing("RD"))],
        differentiable=False,
        looped=True,
        large=lambda a: Call([many(a, 8000)[1]] * 2, [many_splits(8000)] * 2, [], [], [], [], **crossing("RR", True)),
    ),
    Record(
        "RaggedFillEmptyRows",
        lambda a: [Call(ints(0, 0, 3), a(3), 5, a())],
        ANY,
        edges=lambda a: [Call(ints(), a(0), 2, a())],
        bad=lambda a: [Call(ints(0, 5), a(2), 5, a())],
        looped=True,
        large=lambda a: Call(np.arange(10**6) // 4 * 2, a(10**6), 500_000, a()),
    ),
    Record(
        "RaggedFillEmptyRowsGrad",
        lambda a: [Call(ints(0, 1, 4), a(6))],
        ("float64",),  # TensorFlow has no gradient for it
        bad=lambda a: [Call(ints(6), a(6))],
        looped=True,
        large=lambda a: Call(np.arange(500_000) * 2, a(10**6)),
    ),
]
