import numpy as np

from tests.ops.record import FLOATS, Call, Maker, Record

WIDE = FLOATS[:2]
INPUTS = ("float32", "float16")


def vectors(count, channels):
    return list(Maker("float32")(count, channels, low=0.5))


def fused(tf, x, scale, offset, mean, variance, **attrs):
    """The outputs that have a defined value."""
    return tf.raw_ops.FusedBatchNormV3(x=x, scale=scale, offset=offset, mean=mean, variance=variance, **attrs)[:3]


def fused_gradient(tf, grad, x, scale, mean, variance, **attrs):
    saved = tf.raw_ops.FusedBatchNormV3(x=x, scale=scale, offset=scale, mean=mean, variance=variance, **attrs)[3:]
    if not attrs.get("is_training", True):
        saved = mean, variance, saved[2]
    reserves = {f"reserve_space_{i}": space for i, space in enumerate(saved, 1)}
    return tf.raw_ops.FusedBatchNormGradV3(y_backprop=grad, x=x, scale=scale, **reserves, **attrs)[:3]


RECORDS = [
    Record(
        "FusedBatchNormV3",
        lambda a: [
            Call(a(2, 3, 4, 17), *vectors(2, 17), [], []),
            Call(a(2, 3, 4, 5), *vectors(4, 3), exponential_avg_factor=0.25, data_format="NCHW"),
            Call(a(2, 3, 4, 17), *vectors(4, 17), epsilon=0.01, is_training=False),
            Call(a(2, 3, 2, 2, 3), *vectors(4, 3), data_format="NDHWC"),
        ],
        INPUTS,
        function=fused,
    ),
    Record(
        "FusedBatchNormV3",
        lambda a: [],
        bad=lambda a: [Call(a(2, 2, 2, 3), *vectors(4, 1)), Call(a(2, 3), *vectors(4, 3))],
    ),
    Record(
        "FusedBatchNormGradV3",
        lambda a: [
            Call(a(2, 3, 4, 17), a(2, 3, 4, 17), *vectors(3, 17)),
            Call(a(2, 3, 4, 5), a(2, 3, 4, 5), *vectors(3, 5), epsilon=0.01, is_training=False),
            Call(a(2, 3, 4, 5), a(2, 3, 4, 5), *vectors(3, 3), data_format="NCHW"),
        ],
        INPUTS,
        function=fused_gradient,
    ),
    Record("nn.moments", lambda a: [Call(a(3, 35), [-1], keepdims=True), Call(a(4, 3, 5), [0, 1]), Call(a(5), 0)]),
    Record(
        "nn.batch_normalization",
        lambda a: [
            Call(a(3, 17), a(17), a(17, low=0.5), a(17), a(17), 1e-3),
            Call(a(3, 5), a(3, 1), a(3, 1, low=0.5), None, None, 1e-3),
        ],
        WIDE,
    ),
    Record(
        "nn.embedding_lookup",
        lambda a: [Call(a(5, 17), np.array([[4, 0], [4, 2]])), Call([a(5, 2, 3)], np.array([1, 3, 1]), max_norm=2.5)],
        WIDE,
        bad=lambda a: [Call(a(5, 2), np.array([5]))],
    ),
]
