import numpy as np

from tests.ops.record import Call, Record

TARGETS = ("float32", "float64", "float16", "int32", "int64", "uint8", "bool")


def casts(a):
    return [Call(a(35, low=0, high=200), DstT=target) for target in TARGETS] + [Call(a(17, low=-9), DstT="int8")]


def through_tiny_types(tf, x):
    names = ("float8_e4m3fn", "float8_e5m2") if x.dtype.is_floating else ("int4", "uint4")
    return [tf.cast(tf.cast(x, getattr(tf.experimental, name)), x.dtype) for name in names]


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
        "truncating cast",
        lambda a: [Call(a(35))],
        ["float32", "complex128"],
        function=lambda tf, x: [
            tf.raw_ops.Bitcast(input=tf.raw_ops.Cast(x=x, DstT=target, Truncate=True), type=tf.uint16)
            for target in ([tf.complex64] if x.dtype.is_complex else [tf.float16, tf.bfloat16])
        ],
        differentiable=False,
    ),
    Record(
        "tiny types",
        lambda a: [Call(a(35, low=-7, high=7))],
        ["float32", "int32"],
        function=through_tiny_types,
        differentiable=False,
    ),
    Record(
        "saturate_cast",
        lambda a: [Call(a(17, low=-1e5, high=1e5), target) for target in ("uint8", "int16", "uint32")],
        ["float32", "int64"],
        edges=lambda a: [Call(a.of([np.inf, -np.inf, 2**31]), target) for target in ("int32", "float64")],
    ),
    Record(
        "dtypes.saturate_cast",
        lambda a: [Call(a(3) * 1e39, "complex64"), Call(a(3) * 99, "int8")],
        ["complex128"],
        differentiable=False,
    ),
    Record(
        "bitcast",
        lambda a: [Call(a(3), "int16"), Call(a(3), "float64"), Call(a(3, 1).view("u4"), "complex128")],
        ["complex128"],
        differentiable=False,
    ),
    Record(
        "Bitcast",
        lambda a: [Call(a(17, 2), type=target) for target in ("uint32", "uint8", "int64")],
        ["float32", "int32"],
        bad=lambda a: [Call(a(3), type="int64"), Call(a(), type="int64")],
        differentiable=False,
    ),
]
