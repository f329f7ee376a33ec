import numpy as np

from tests.ops.record import FLOATS, Call, Record

KEY = np.array([2**63 + 12345], np.uint64)
COUNTER = np.array([2**64 - 3, 7], np.uint64)  # about to carry
PHILOX = 1


def draws(name):
    return Record(
        name,
        lambda a: [Call(shape, KEY, COUNTER, PHILOX, dtype=a.dtype) for shape in ([5, 7], [0], [67, 67])],
        (*FLOATS, "bfloat16"),
        bad=lambda a: [Call([-1], KEY, COUNTER, PHILOX), Call([2], KEY, KEY, PHILOX)],
        differentiable=False,
    )


RECORDS = [
    Record(
        "StatelessRandomGetKeyCounter",
        lambda a: [Call(a.of([7, -3]))],
        ["int32", "int64"],
        bad=lambda a: [Call(a(3))],
    ),
    draws("StatelessRandomUniformV2"),
    draws("StatelessRandomNormalV2"),
    Record(
        "StatelessRandomUniformIntV2",
        lambda a: [
            Call([5, 7], KEY, COUNTER, PHILOX, a.of(3), a.of(1000)),
            Call([9], KEY, COUNTER, PHILOX, a.of(np.iinfo(a.dtype).min), a.of(np.iinfo(a.dtype).max)),
        ],
        ["int32", "int64"],
        bad=lambda a: [Call([2], KEY, COUNTER, PHILOX, a.of(3), a.of(3))],
    ),
    Record(
        "random.stateless_uniform",
        lambda a: [Call([3, 5], np.array([1, 2]), -3, 9, a.dtype), Call([], [1, 2], 0, 5, a.dtype, alg="philox")],
        ["float32", "int32"],
        bad=lambda a: [Call([2], [1, 2], dtype="int32"), Call([2], [1, 2], alg="dice")],
        differentiable=False,
    ),
    Record("random.stateless_normal", lambda a: [Call([3, 5], [1, 2], a(5), a(), a.dtype)], FLOATS[:2]),
]
