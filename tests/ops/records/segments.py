import numpy as np

from tests.ops.record import Call, Record
from tests.ops.records.selection import ints

SINGLE = ("float32", "float64")
IDS = ints([0, 0, 2, 2, 2])


def some_ids(count, limit):
    return np.random.default_rng(4).integers(0, limit, count, np.int32)


def in_order(a):
    return [Call(a(5, 17), IDS), Call(a(0, 2), ints([]))]


def out_of_order(a):
    return [Call(a(2), ints([1, 0])), Call(a(2), ints([-1, 0])), Call(a(3), ints([0, 1]))]


def in_any_order(a):
    return [Call(a(5, 17), ints([2, 0, -1, 1, 2]), 3), Call(a(2, 3), np.array([[0, 1, 1], [1, -5, 0]]), 2)]


def many_rows(a):
    return Call(a(2**14, 64), some_ids(2**14, 2**11), 2**11)


def ties_and_zeros(a):
    return a.of([[1, 0, 0], [1, 3, 0], [2, 0, 5], [2, 4, 5], [0, 0, 5]])


RECORDS = [
    *(
        Record(
            f"Segment{name}",
            in_order,
            [*SINGLE, "int32"],
            lambda a: [Call(ties_and_zeros(a), IDS)],
            out_of_order,
            looped=True,
            large=lambda a: Call(a(2**14, 64), np.sort(some_ids(2**14, 2**11))),
        )
        for name in ("Sum", "Mean", "Prod", "Max", "Min")
    ),
    *(
        Record(
            f"Segment{name}V2",
            lambda a: [Call(a(5, 3), ints([0, 0, 1, 2, 2]), 3)],
            ["float64"],
            lambda a: [Call(ties_and_zeros(a), IDS, 4)],
            bad=lambda a: [Call(a(2), ints([1, 0]), 2), Call(a(2), ints([0, 2]), 2)],
            differs="TensorFlow runs it only under XLA",
            looped=True,
        )
        for name in ("Sum", "Prod", "Max", "Min")
    ),
    *(
        Record(
            f"UnsortedSegment{name}",
            in_any_order,
            [*SINGLE, "int32"],
            lambda a: [Call(ties_and_zeros(a), IDS, 3)],
            lambda a: [Call(a(2), ints([0, 2]), 2), Call(a(3), ints([0, 1]), 2)],
            large=many_rows,
        )
        for name in ("Prod", "Max", "Min")
    ),
    Record("math.unsorted_segment_mean", in_any_order, [*SINGLE, "float16", "int32"], large=many_rows),
    Record("math.unsorted_segment_sqrt_n", lambda a: in_any_order(a)[:1], ["float32"], large=many_rows),
    Record(
        "Bincount",
        lambda a: [Call(some_ids(35, 9), 7, a(35)), Call(some_ids((2, 3), 4), 5, a(0)), Call(ints([]), 0, a(0))],
        ["float32", "int64"],
        bad=lambda a: [Call(ints([-1]), 2, a(0)), Call(ints([1]), -1, a(0)), Call(ints([1]), 2, a(2))],
        differentiable=False,
        looped=True,
    ),
    Record(
        "DenseBincount",
        lambda a: [Call(some_ids((3, 17), 9), 7, a(3, 17)), Call(some_ids(9, 4), 5, a(0), binary_output=True)],
        ["float32", "int32"],
        bad=lambda a: [Call(ints([-1]), 2, a(0)), Call(ints([[[1]]]), 2, a(0)), Call(ints([1]), 2, a(2))],
        differentiable=False,
        looped=True,
    ),
    Record(
        "math.bincount",
        lambda a: [
            Call(some_ids((3, 5), 9)),
            Call(some_ids((3, 5), 9), a(3, 5), 12, axis=-1),
            Call(np.array([1, 1, 7]), maxlength=3, dtype="float32", binary_output=True),
            Call(ints([])),
        ],
        ["float32"],
        bad=lambda a: [Call(ints([-1, 1])), Call(ints([1]), a(1), binary_output=True), Call(ints([1]), axis=1)],
        differentiable=False,
        looped=True,
    ),
    Record(
        "math.confusion_matrix",
        lambda a: [Call(some_ids(9, 4), some_ids(9, 3)), Call(ints([1, 1]), ints([[0], [0]]), 3, a(2), "float32")],
        ["float32"],
        bad=lambda a: [Call(ints([-1]), ints([0])), Call(ints([0]), ints([2]), 2)],
        differentiable=False,
        looped=True,
    ),
    Record(
        "HistogramFixedWidth",
        lambda a: [Call(a(3, 17), a.of([-1, 2]), 5), Call(a(0), [0, 1], 2, dtype="int64")],
        ["float32", "int32"],
        lambda a: [Call(a.of([np.inf, -np.inf, 1, 0, 0.5]), [0, 1], 2)],
        lambda a: [Call(a(2), [1, 1], 2), Call(a(2), [0, 1], 0), Call(a(2), [0], 1), Call(a.of([np.nan]), [0, 1], 2)],
        differentiable=False,
        looped=True,
    ),
    Record(
        "histogram_fixed_width_bins",
        lambda a: [Call(a(3, 17), [-1.0, 1.5], 5)],
        ["float32"],
        bad=lambda a: [Call(a(2), [0.0, 1.0], -1)],
        differentiable=False,
    ),
]
