import numpy as np

from tests.ops.record import Call, Record
from tests.ops.records.selection import ints

SINGLE = ("float32", "float64")
NAN, INF = np.nan, np.inf
TIES = [[1, 3, 3, -INF, 1], [INF, 0, 0, INF, 2]]


def bounds(a):
    return [Call(np.sort(a(2, 9)), a(2, 17)), Call(a(2, 0), a(2, 3), out_type="int64")]


def guesses(a):
    return [Call(a(5, 17), ints([0, 16, 3, 17, -1]), 9), Call(a(0, 3), ints([]), 1)]


def odd_guesses(a):
    return [Call(a.of([[1, 1, 0], [2, NAN, 0], [1, 0, -INF]]), ints([1, 0, 0]), 1)]


def directions(a):
    return [Call(a(3, 35)), Call(a(4, 3, 2), 0, "DESCENDING"), Call(a(0, 2))]


def bad_sorts(a):
    return [Call(a(2), direction="UP"), Call(a(2), [0, 0])]


RECORDS = [
    Record(
        "TopKV2",
        lambda a: [Call(a(3, 35), 3), Call(a(2, 2, 4), ints(4)), Call(a(3), 0)],
        [*SINGLE, "uint8"],
        lambda a: [Call(a.of(TIES), 3)],
        lambda a: [Call(a(3), 4), Call(a(3), -1), Call(a(), 1)],
        large=lambda a: Call(a(1024, 1024), 10),
    ),
    Record(
        "TopKV2",
        lambda a: [Call(a(3, 35), 3, index_type="int64")],
        ["int32"],
        large=lambda a: Call(a(16, 2**16, high=2**20), 1000),
    ),
    Record("TopK", lambda a: [Call(a(3, 35), k=3)], ["float64"], differs="TensorFlow has retired this op"),
    Record(
        "ApproxTopK",
        lambda a: [Call(a(3, 35), k=3), Call(a(5, 2, 3), k=2, reduction_dimension=0, is_max_k=False)],
        ["float32"],
        bad=lambda a: [Call(a(3), k=4), Call(a(3), k=1, recall_target=0)],
        differs="TensorFlow runs it only under XLA",
        looped=True,
    ),
    Record(
        "NthElement",
        lambda a: [Call(a(3, 35), 3), Call(a(5), ints(1), reverse=True)],
        [*SINGLE, "uint8"],
        lambda a: [Call(a.of(TIES), 2)],
        lambda a: [Call(a(3), 3), Call(a(3), -1), Call(a(), 0)],
    ),
    Record(
        "InTopKV2",
        guesses,
        ["float32"],
        odd_guesses,
        lambda a: [Call(a(2, 3), ints([0]), 1), Call(a(2), ints([0, 0]), 1)],
        differentiable=False,
    ),
    Record("InTopK", lambda a: [Call(a(2, 17), ints([3, 5]), k=9)], ["float32"], differentiable=False),
    *(
        Record(
            name,
            bounds,
            ["float32", "int64"],
            lambda a: [Call(a.of([[-INF, 0, 0, INF]]), a.of([[-0.0, INF, -INF]]))],
            lambda a: [Call(a(2, 3), a(1, 3)), Call(a(3), a(3))],
            differentiable=False,
        )
        for name in ("LowerBound", "UpperBound")
    ),
    Record(
        "searchsorted",
        lambda a: [Call(np.sort(a(2, 1, 9)), a(2, 1, 16), "right"), Call(np.sort(a(5)), [1.0, 0])],
        ["float32"],
        bad=lambda a: [Call(a(2), a(2), "middle")],
        differentiable=False,
    ),
    Record(
        "Bucketize",
        lambda a: [Call(a(3, 17), boundaries=[-1, 0, 0, 0.5]), Call(a(), boundaries=[])],
        ["float32", "int64"],
        lambda a: [Call(a.of([NAN, INF, 0.1]), boundaries=[0.1, 1])],
        lambda a: [Call(a(2), boundaries=[1, 0])],
        differentiable=False,
    ),
    Record("sort", directions, [*SINGLE, "uint8"], bad=bad_sorts, large=lambda a: Call(a(2**20))),
    Record("argsort", directions, ["float32", "int64"], bad=bad_sorts, differentiable=False),
    *(
        Record(f"math.{name}", lambda a: [Call(a(3, 5)), Call(a.of([1, 1, 2])), Call(a(0))], ["int32"])
        for name in ("is_non_decreasing", "is_strictly_increasing")
    ),
]
