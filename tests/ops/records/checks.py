import numpy as np

from tests.ops.record import Call, Record


def _after(name):
    """An assertion has no result, so the record's is the first operand."""

    def function(tf, x, *args, **kwargs):
        with tf.control_dependencies([getattr(tf.debugging, name)(x, *args, **kwargs)]):
            return tf.identity(x)

    return function


RECORDS = [
    *[
        Record(
            name,
            lambda a: [Call(a(3, 4), message="{m}"), Call(a(0, 2), message="")],
            dtypes=dtypes,
            bad=lambda a: [Call(a.of([1, x]), message="{m}") for x in (np.nan, np.inf, -np.inf)],
        )
        for name, dtypes in [
            ("CheckNumerics", ("float32", "float64", "float16", "bfloat16")),
            ("CheckNumericsV2", ("float32",)),
            ("debugging.assert_all_finite", ("float32",)),
        ]
    ],
    Record(
        "Timestamp",
        lambda a: [Call(a(2))],
        dtypes=("float64",),
        function=lambda tf, x: x + tf.sign(tf.raw_ops.Timestamp()),
        large=lambda a: None,
        looped=True,
    ),
    Record(
        "debugging.assert_less",
        lambda a: [Call(a(3, 4), a(4, low=3, high=5)), Call(a(0, 4), a(4))],
        dtypes=("float32", "int64"),
        bad=lambda a: [Call(a.of([1, 2]), a.of(2)), Call(a.of([np.nan]), a.of([1]))],
        function=_after("assert_less"),
        looped=True,
    ),
    Record(
        "debugging.assert_near",
        lambda a: [Call(a(3, 4), a(3, 4), atol=9.0)],
        dtypes=("float32", "complex64"),
        bad=lambda a: [Call(a.of([1, 2]), a.of([1, 2.001]))],
        function=_after("assert_near"),
        looped=True,
    ),
]
