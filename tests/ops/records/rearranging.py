import numpy as np

from tests.ops.record import Call, Record
from tests.ops.records.segments import some_ids
from tests.ops.records.selection import ints

FEW = ("float32", "float64", "string")
SINGLE = ("float32", "float64")
MARGINS = [[1, 0], [0, 2]]

RECORDS = [
    Record(
        "Roll",
        lambda a: [Call(a(3, 17), [-4, 5, 1], [0, 1, -1]), Call(a(5, 2), ints(7), 0), Call(a(0), 1, 0)],
        FEW,
        bad=lambda a: [Call(a(2), 1, 1), Call(a(2), [1, 1], [0]), Call(a(), 1, 0)],
    ),
    Record(
        "ReverseSequence",
        lambda a: [
            Call(a(3, 5, 17), ints([5, 0, 3]), seq_dim=1),
            Call(a(4, 3, 2), np.array([2, 4]), seq_dim=0, batch_dim=2),
        ],
        FEW,
        bad=lambda a: [
            *(Call(a(2, 2), ints(lengths), seq_dim=1) for lengths in ([3, 0], [-1, 0], [1])),
            Call(a(2, 2), ints([1, 1]), seq_dim=0),
        ],
        looped=True,
    ),
    Record(
        "SpaceToBatchND",
        lambda a: [Call(a(2, 3, 4, 5), [2, 3], MARGINS), Call(a(1, 4), [2], ints([[0, 0]]))],
        SINGLE,
        bad=lambda a: [Call(a(1, 3), [2], [[0, 0]]), Call(a(1, 2), [0], [[0, 0]]), Call(a(2), [1], [[0, 0]])],
        looped=True,
    ),
    Record(
        "BatchToSpaceND",
        lambda a: [Call(a(12, 2, 2, 5), [2, 3], MARGINS), Call(a(2, 1), [2], [[1, 1]])],
        SINGLE,
        bad=lambda a: [Call(a(3, 2), [2], [[0, 0]]), Call(a(2, 1), [2], [[2, 1]]), Call(a(2, 1), [2], [[-1, 0]])],
        looped=True,
    ),
    Record("SpaceToBatch", lambda a: [Call(a(2, 3, 4, 5), MARGINS, block_size=2)], SINGLE, looped=True),
    Record("BatchToSpace", lambda a: [Call(a(4, 3, 4, 5), MARGINS, block_size=2)], SINGLE, looped=True),
    Record(
        "required_space_to_batch_paddings",
        lambda a: [Call(a.of([5, 6]), [2, 4]), Call([5, 6], [3, 3], a.of(MARGINS))],
        ["int32"],
        bad=lambda a: [Call([5], [2, 2])],
        large=lambda a: None,
    ),
    *(
        record
        for name, shape in (("SpaceToDepth", (2, 4, 6, 2)), ("DepthToSpace", (2, 4, 3, 8)))
        for record in (
            Record(
                name,
                lambda a, shape=shape: [Call(a(*shape), block_size=2)],
                FEW,
                bad=lambda a: [Call(a(1, 3, 3, 3), block_size=2), Call(a(4, 4, 4), block_size=2)],
            ),
            Record(
                name,
                lambda a, shape=shape: [Call(a(*shape), block_size=2, data_format="NCHW")],
                ["float64"],
                differs="TensorFlow has no NCHW on the CPU",
            ),
        )
    ),
    Record(
        "DynamicPartition",
        lambda a: [
            Call(a(5, 17), ints([2, 0, 0, 2, 0]), num_partitions=3),
            Call(a(2, 3), some_ids((2, 3), 9), num_partitions=9),
        ],
        FEW,
        bad=lambda a: [Call(a(2), ints([0, 2]), num_partitions=2), Call(a(2), ints([0]), num_partitions=2)],
        looped=True,
    ),
    *(
        Record(
            name,
            lambda a: [Call([ints([[3, 0]]), ints(2), ints([1])], [a(1, 2, 17), a(17), a(1, 17)])],
            FEW,
            bad=lambda a: [Call([ints([-1])], [a(1)]), Call([ints([0]), ints([1])], [a(1, 2), a(1, 3)])],
            looped=True,
            large=lambda a: Call([ints(range(i, 2**14, 2)) for i in (0, 1)], [a(2**13, 64), a(2**13, 64)]),
        )
        for name in ("DynamicStitch", "ParallelDynamicStitch")
    ),
    Record(
        "DynamicStitch",
        lambda a: [Call([[0, 1, 2], [1, 4]], [a(3), a(2)])],
        ["float64"],
        differs="TensorFlow gives a gradient to rows that were replaced, and leaves gaps unset",
        looped=True,
    ),
]
