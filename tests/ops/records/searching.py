import numpy as np

from tests.ops.record import Call, Record
from tests.ops.records.selection import ints, mask

FEW = ("float32", "float64", "string")
IGNORE = {"bad_indices_policy": "IGNORE"}

NUMERIC = ("float32", "float64", "int32")


def changes(a):
    return [Call(a(3, 4, 17), ints([[2, 3], [0, 1]]), a(2, 17)), Call(a(3), np.array([[[1], [0]]]), a(1, 2))]


def bad_changes(a):
    return [Call(a(3), ints([[3]]), a(1)), Call(a(3), ints([[0]]), a(2)), Call(a(3), ints([[0, 0]]), a(1))]


def many_changes(a):
    return Call(a(2**14, 64), ints(range(0, 2**14, 2))[:, None], a(2**13, 64))


RECORDS = [
    Record(
        "Where",
        lambda a: [Call(a(35)), Call(a(3, 4, 5)), Call(a(0, 2)), Call(a.of([0, 0]))],
        ("bool", "int32", "float32"),
        edges=lambda a: [Call(a.of([np.nan, -0.0, 1]))],
        differentiable=False,
    ),
    Record("where", lambda a: [Call(a(3, 5))], ("bool",), differentiable=False, large=lambda a: Call(a(1024, 1024))),
    Record(
        "Unique",
        lambda a: [Call(a(35)), Call(a(0)), Call(a(9), out_idx="int64")],
        ("int32", "float32", "string", "bool"),
        edges=lambda a: [Call(a.of([np.nan, 2, -0.0, np.nan, 0, 2]))],
        bad=lambda a: [Call(a(2, 2))],
        differentiable=False,
    ),
    Record(
        "boolean_mask",
        lambda a: [Call(a(7, 3), mask(7)), Call(a(2, 3, 4, 5), mask(3, 4), 1), Call(a(2), np.zeros(2, bool))],
        FEW,
        bad=lambda a: [Call(a(3), mask(4)), Call(a(3), mask())],
    ),
    Record(
        "boolean_mask",
        lambda a: [Call(a(2, 3, 4), mask(3), ints(1))],
        ["float64"],
        looped=True,
        large=lambda a: Call(a(64, 256, 64), mask(256), ints(1)),
    ),
    Record(
        "ScatterNd",
        lambda a: [Call(ints([[2], [0], [2]]), a.of([1, 0, 1]), [4])],
        ["bool"],
        large=lambda a: Call(ints(range(2**20))[:, None], a(2**20), [2**20]),
    ),
    Record("ScatterNd", lambda a: [Call(ints([[2], [0], [2]]), a(3), [4])], ["string"], large=lambda a: None),
    Record(
        "mask_index",
        lambda a: [Call(a(3, 4, 2), mask(3, 4))],
        FEW,
        function=lambda tf, x, key: x[key],
        large=lambda a: Call(a(512, 512, 4), mask(512, 512)),
    ),
    Record(
        "Gather",
        lambda a: [Call(a(5, 17), ints([[4, 0], [4, 2]])), Call(a(5), np.array(3)), Call(a(5, 2), ints([]))],
        FEW,
        bad=lambda a: [Call(a(3), ints([3])), Call(a(), ints([0]))],
        large=lambda a: Call(a(2**14, 64), np.arange(2**14) * 7 % 2**14),
    ),
    Record(
        "GatherNd",
        lambda a: [
            Call(a(3, 4, 17), ints([[2, 3], [0, 1], [2, 3]])),
            Call(a(3, 4), np.array([[1, 2]])),
            Call(a(3, 2), np.zeros((0, 1), np.int32)),
        ],
        FEW,
        bad=lambda a: [Call(a(3, 4), ints([[0, 4]])), Call(a(3), ints([[0, 0]])), Call(a(3), ints(0))],
        large=lambda a: Call(a(128, 128, 64), np.argwhere(mask(128, 128))),
    ),
    Record(
        "gather_nd",
        lambda a: [
            Call(a(2, 3, 5), ints([[[2], [0]], [[1], [1]]]), 1),
            Call(a(2, 2, 5), np.array([[[4], [0]], [[1], [1]]]), 2),
        ],
        FEW,
        large=lambda a: Call(a(256, 64, 64), np.arange(2**14).reshape(256, 64, 1) * 7 % 64, 1),
    ),
    Record(
        "gather_nd",
        lambda a: [Call(a(3, 4, 2), ints([[0, 4], [1, 1], [-1, 0]]), **IGNORE)],
        ("float64",),
        large=lambda a: Call(a(128, 128, 64), np.argwhere(mask(129, 128)), **IGNORE),
    ),
    Record(
        "gather_nd",
        lambda a: [Call(a(3, 4, 2), ints([1, 2])), Call(a(3, 2), np.zeros((2, 0), np.int32))],
        ("float64",),
        differs="TensorFlow's gradient fails when the indices are a vector or hold no coordinates",
    ),
    Record(
        "ScatterNd",
        lambda a: [
            Call(ints([[2, 3], [0, 1], [2, 3]]), a(3, 17), [3, 4, 17]),
            Call(ints([[[1], [0]]]), a(1, 2), [3]),
            Call(np.zeros((0, 1), np.int32), a(0, 2), [3, 2]),
        ],
        ("float32", "float64", "int32"),
        bad=lambda a: [Call(ints([[3]]), a(1), [3]), Call(ints([[0]]), a(2), [3])],
        large=lambda a: Call(ints(range(0, 2**14, 2))[:, None], a(2**13, 64), [2**14, 64]),
    ),
    Record("scatter_nd", lambda a: [Call(ints([[0, 4], [1, 1], [-1, 0]]), a(3), [3, 4], **IGNORE)], ("float64",)),
    Record(
        "UniqueWithCounts",
        lambda a: [Call(a(35)), Call(a(0))],
        ("int32", "string"),
        large=lambda a: Call(a(2**20, high=2**16)),
    ),
    *(
        Record(
            name,
            lambda a: [Call(a(35, 2, low=0), [0]), Call(a(3, 19, 1, low=0, high=1), [-2]), Call(a(9), ints([]))],
            ("int32", "float32"),
            bad=lambda a: [Call(a(2, 2), [0, 1]), Call(a(2, 2), ints([])), Call(a(2), [1])],
            differentiable=False,
            looped=True,
        )
        for name in ("UniqueV2", "UniqueWithCountsV2")
    ),
    Record(
        "ListDiff",
        lambda a: [Call(a(35, high=9), a(5)), Call(a(3), a(0), out_idx="int64")],
        ("int32", "string"),
        bad=lambda a: [Call(a(2, 2), a(2))],
    ),
    Record(
        "UnravelIndex",
        lambda a: [Call(a(17, low=0, high=23), [2, 3, 4]), Call(a.of(5), a.of([3, 2]))],
        ("int32", "int64"),
        bad=lambda a: [Call(a.of([6]), [2, 3]), Call(a.of([0]), [0]), Call(a.of([[0]]), [2])],
    ),
    *(
        Record(name, changes, dtypes, bad=bad_changes, large=many_changes)
        for name, dtypes in (
            ("TensorScatterUpdate", FEW),
            ("TensorScatterAdd", NUMERIC),
            ("TensorScatterSub", NUMERIC),
            ("ScatterNdNonAliasingAdd", ("float32",)),
        )
    ),
    *(
        Record(
            name,
            changes,
            NUMERIC,
            lambda a: [Call(a.of([1, 2, 3]), ints([[0], [0], [1], [1]]), a.of([1, 1, 5, 0]))],
            bad_changes,
            large=many_changes,
        )
        for name in ("TensorScatterMin", "TensorScatterMax")
    ),
    Record(
        "tensor_scatter_nd_add",
        lambda a: [Call(a(3, 4), ints([[0, 4], [1, 1], [1, 1]]), a(3), **IGNORE)],
        ("float64",),
        large=many_changes,
    ),
    *(
        Record(
            name,
            lambda a: [Call(a(4, 17), ints([3, -3]), a(2, 17))],
            ("float64", "int32"),
            bad=lambda a: [Call(a(4, 2), ints([0]), a(1, 3))],
            differentiable=False,
            differs="TensorFlow's changes its input",
            looped=True,
        )
        for name in ("InplaceUpdate", "InplaceAdd", "InplaceSub")
    ),
]
