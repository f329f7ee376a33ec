import numpy as np

from tests.ops.record import Call, Record

TARGETS = ("float32", "float64", "float16", "int32", "int64", "uint8", "bool")


def casts(a):
    return [Call(a(35, low=0, high=200), DstT=target) for target in TARGETS] + [Call(a(17, low=-9), DstT="int8")]


RECORDS = [
    Record(
        "Cast",
        casts,
        ["float32", "float16", "bfloat16", "int64", "uint8", "bool"],
        edges=lambda a: [Call(a.of([np.nan, -np.inf, -0.0, 1e30]), DstT=target) for target in ("bool", "float16")],
        bad=lambda a: [Call(a(2), DstT="string"), Call("1", DstT="int32")],
    ),
    Record(
        "cast",
        lambda a: [
            Call(a(3), "float64"),
            Call(a(3), "complex128"),
            Call(a.of([2, 0]) * a(2), "bool"),
            Call([1], "half"),
        ],
        ["float64", "complex64"],
    ),
    Record(
        "Bitcast",
        lambda a: [Call(a(17, 2), type=target) for target in ("uint32", "uint8", "int64")],
        ["float32", "int32"],
        bad=lambda a: [Call(a(3), type="int64"), Call(a(), type="int64")],
        differentiable=False,
    ),
]
