import numpy as np

from tests.ops.record import Call, Record

WIDE = ("float32", "float64")


def distributions(a, *shape, axis=-1):
    weights = a(*shape, low=0.1)
    return weights / weights.sum(axis, keepdims=True)


RECORDS = [
    Record("L2Loss", lambda a: [Call(a(3, 35)), Call(a()), Call(a(0))]),
    Record(
        "SoftmaxCrossEntropyWithLogits",
        # These labels are constants: TensorFlow has no gradient from the second output to them.
        lambda a: [Call(a(3, 17), distributions(a, 3, 17).tolist()), Call(a(2, 2), [0.25, 0.75])],
        large=lambda a: Call(a(1024, 1000), distributions(a, 1024, 1000)),
        edges=lambda a: [Call(a.of([[1000, -1000, 0]]), [[0.0, 1.0, 0.0]])],
        bad=lambda a: [Call(a(2, 3), a(2, 4)), Call(a(3), a(3))],
    ),
    Record(
        "SparseSoftmaxCrossEntropyWithLogits",
        lambda a: [
            Call(a(3, 35), np.array([34, 0, 7])),
            Call(a(17, 10), np.arange(17, dtype=np.int32) % 10),
            Call(a(0, 3), np.arange(0)),
        ],
        large=lambda a: Call(a(1024, 1000), np.arange(1024) % 1000),
        edges=lambda a: [Call(a.of([[1000, -1000, -np.inf]]), np.array([1]))],
        bad=lambda a: [
            Call(a(2, 3), np.array([0, 3])),
            Call(a(2, 3), np.array([-1, 0])),
            Call(a(2, 3), np.array([0])),
            Call(a(0, 0), np.arange(0)),
        ],
    ),
    Record(
        "nn.softmax_cross_entropy_with_logits",
        lambda a: [
            Call(distributions(a, 3, 5), a(3, 5)),
            Call(distributions(a, 5), a(5)),
            Call(distributions(a, 2, 3, 4, axis=0), a(2, 3, 4), axis=0),
            Call(np.eye(3, dtype=np.int32), a(3, 3)),
        ],
        large=lambda a: Call(distributions(a, 1024, 1000), a(1024, 1000)),
    ),
    Record(
        "nn.sparse_softmax_cross_entropy_with_logits",
        lambda a: [
            Call(np.array([1, 4]), a(2, 5)),
            Call(np.array([[1, 0, 2], [3, 3, 1]]), a(2, 3, 4)),
            Call(np.array(2), a(3)),
        ],
        bad=lambda a: [Call(np.zeros((3, 2), int), a(2, 3, 4)), Call(np.array(0), a())],
        large=lambda a: Call(np.arange(1024) % 1000, a(1024, 1000)),
    ),
    Record(
        "nn.sigmoid_cross_entropy_with_logits",
        lambda a: [Call(a(2, 17, low=0, high=1), a(2, 17))],
        edges=lambda a: [Call(a.of([0, 1, 1, 0]), a.of([0, 0, -1000, 1000]))],
        bad=lambda a: [Call(a(2, 1), a(2))],
    ),
    Record(
        "nn.weighted_cross_entropy_with_logits",
        lambda a: [Call(a(3, 5, low=0, high=1), a(3, 5), a(5, low=0.5))],
        edges=lambda a: [Call(a.of([0, 1, 1, 0]), a.of([1000, -1000, 1000, -1000]), 2.0)],
    ),
    Record(
        "nn.log_poisson_loss",
        lambda a: [Call(a(2, 9, low=0.1, high=4), a(2, 9), full) for full in (False, True)],
        WIDE,
        bad=lambda a: [Call(a(2, 1), a(2))],
    ),
    Record(
        "nn.compute_average_loss",
        lambda a: [Call(a(4)), Call(a(4, 2), a(4), 16), Call(a(4), a(4, 1)), Call(a(0))],
        ["float32"],
        bad=lambda a: [Call(a()), Call(a(3), None, -1), Call(a(3), None, 2.0)],
    ),
]
