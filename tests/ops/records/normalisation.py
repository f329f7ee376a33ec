from tests.ops.record import FLOATS, Call, Maker, Record, by_position

WIDE = FLOATS[:2]
IMAGES = 8, 64, 64, 32
INPUTS = ("float32", "float16")


def vectors(count, channels):
    return list(Maker("float32")(count, channels, low=0.5))


def fused(version):
    """The outputs that have a defined value."""
    return lambda tf, *inputs, **attrs: by_position(tf, f"FusedBatchNorm{version}")(*inputs, **attrs)[:3]


def fused_gradient(version):
    def call(tf, grad, x, scale, mean, variance, **attrs):
        forward, backward = (getattr(tf.raw_ops, f"FusedBatchNorm{part}{version}") for part in ("", "Grad"))
        saved = forward(x=x, scale=scale, offset=scale, mean=mean, variance=variance, **attrs)[3:]
        if not attrs.get("is_training", True):
            saved = mean, variance, *saved[2:]
        reserves = {f"reserve_space_{i}": space for i, space in enumerate(saved, 1)}
        return backward(y_backprop=grad, x=x, scale=scale, **reserves, **attrs)[:3]

    return call


def large(images, count):
    return lambda a: Call(*(a(*IMAGES) for _ in range(images)), *vectors(count, IMAGES[3]))


def older(version):
    return [
        Record(
            f"FusedBatchNorm{version}",
            lambda a: [Call(a(2, 3, 2, 5), *vectors(4, 5))],
            ["float32"],
            function=fused(version),
            looped=True,
            large=large(1, 4),
        ),
        Record(
            f"FusedBatchNormGrad{version}",
            lambda a: [Call(a(2, 3, 2, 5), a(2, 3, 2, 5), *vectors(3, 5))],
            ["float32"],
            function=fused_gradient(version),
            looped=True,
            large=large(2, 3),
        ),
    ]


def from_statistics(tf, x, *arguments):
    statistics = tf.nn.sufficient_statistics(x, *arguments)
    return statistics, tf.nn.normalize_moments(*statistics)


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
        function=fused("V3"),
        large=large(1, 4),
    ),
    Record(
        "FusedBatchNormV3",
        lambda a: [Call(a(2, 3, 2, 3), *vectors(4, 3))],
        ["float32"],
        function=fused("V3"),
        large=lambda a: None,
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
        function=fused_gradient("V3"),
        large=large(2, 3),
    ),
    *older(""),
    *older("V2"),
    Record(
        "LRN",
        lambda a: [
            Call(a(2, 2, 3, 17), depth_radius=2, alpha=0.1, beta=0.75),
            Call(a(1, 2, 2, 3)),
            Call(a(1, 2, 2, 4), depth_radius=0, bias=2.0, beta=1.3),
        ],
        INPUTS,
        bad=lambda a: [Call(a(2, 2, 3))],
        large=lambda a: Call(a(*IMAGES), depth_radius=2, alpha=1e-4, beta=0.75),
    ),
    Record(
        "LRNGrad",
        lambda a: [Call(a(2, 2, 3, 7), a(2, 2, 3, 7), depth_radius=2)],
        ["float32"],
        function=lambda tf, grad, x, **attrs: tf.raw_ops.LRNGrad(
            input_grads=grad, input_image=x, output_image=tf.nn.lrn(x, **attrs), **attrs
        ),
        differentiable=False,
    ),
    Record(
        "nn.weighted_moments",
        lambda a: [Call(a(4, 5), [0], a(4, 1, low=0.1)), Call(a(3, 4), [1], a(4, low=0.1), True)],
        WIDE,
        large=lambda a: Call(a(1024, 1024), [0], a(1024, 1, low=0.1)),
    ),
    Record(
        "nn.sufficient_statistics",
        lambda a: [Call(a(4, 3, 2), [0, 2]), Call(a(4, 3), [-1], a(), True)],
        WIDE,
        function=from_statistics,
        slack=10,
    ),
    Record(
        "IsotonicRegression",
        lambda a: [Call(a(3, 9), output_dtype=a.dtype)],
        WIDE,
        edges=lambda a: [Call(a.of([[2, 2, 1, 3, 0, 0]]), output_dtype=a.dtype)],
        large=lambda a: Call(a(1024, 1024)),
    ),
    Record(
        "nn.isotonic_regression",
        lambda a: [Call(a(4, 5), False, 0)],
        ["float32", "int32"],
        large=lambda a: Call(a(1024, 1024)),
    ),
    Record("nn.moments", lambda a: [Call(a(3, 35), [-1], keepdims=True), Call(a(4, 3, 5), [0, 1]), Call(a(5), 0)]),
    Record(
        "nn.batch_normalization",
        lambda a: [
            Call(a(3, 17), a(17), a(17, low=0.5), a(17), a(17), 1e-3),
            Call(a(3, 5), a(3, 1), a(3, 1, low=0.5), None, None, 1e-3),
        ],
        WIDE,
        large=lambda a: Call(a(*IMAGES), *vectors(4, IMAGES[3]), 1e-3),
    ),
]
