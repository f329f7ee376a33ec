import numpy as np

from tests.ops.record import Call, Record

SINGLE = ["float32"]
LOWS, HIGHS = np.float32([-1, -0.3, 0.2]), np.float32([1.5, 0.9, 1.1])
NO_SLOPE = {"dtypes": SINGLE, "differentiable": False, "looped": True}


def scalars(a, low=-1.1, high=1.4):
    return a.of(low), a.of(high)


def trained(name, limits, bad):
    def samples(a, *first):
        return [Call(*first, a(17, 3), *limits(a)), Call(*first, a(17, 3), *limits(a), num_bits=3, narrow_range=True)]

    return [
        Record(
            name, samples, SINGLE, lambda a: [Call(a(2, 3), *(np.asarray(x * 0) for x in limits(a)))], bad, looped=True
        ),
        Record(f"{name}Gradient", lambda a: samples(a, a(17, 3)), **NO_SLOPE),
    ]


def round_trips(a):
    return [
        Call(a(17, 3), *scalars(a), range_given=True),
        Call(a(17, 3), *scalars(a), signed_input=False, num_bits=3, round_mode="HALF_UP"),
        Call(a(3, 17), LOWS, HIGHS, axis=0, num_bits=4, narrow_range=True),
    ]


def bad_round_trips(a):
    return [
        Call(a(3), *scalars(a, 1, 0), range_given=True),
        Call(a(3), *scalars(a), num_bits=0),
        Call(a(3), LOWS, HIGHS, axis=1),
        Call(a(4), LOWS, HIGHS, axis=0, range_given=True),
    ]


def conversions(a, data):
    """`data(name)` makes an input for the quantised type of that name."""
    modes = ("MIN_COMBINED", "MIN_FIRST", "SCALED")
    return [
        *(Call(data(name), *scalars(a), name, mode=mode) for name in ("quint16", "qint16") for mode in modes),
        Call(data("qint8"), LOWS, HIGHS, "qint8", mode="SCALED", narrow_range=True, axis=1),
        Call(data("qint8"), LOWS, HIGHS, "qint8", axis=1),
    ]


def integers(name):
    limits = np.iinfo(name[1:])
    return np.random.default_rng(0).integers(limits.min, limits.max, (17, 3), name[1:])


def dequantized(tf, x, low, high, name, **options):
    return tf.quantization.dequantize(tf.bitcast(x, name), low, high, **options)


def joined(tf, x, y, lows, highs):
    return tf.quantization.quantized_concat(1, [tf.bitcast(x, tf.quint8), tf.bitcast(y, tf.quint8)], lows, highs)


RECORDS = [
    Record(
        "FakeQuantWithMinMaxArgs",
        lambda a: [Call(a(35, low=-8, high=8)), Call(a(35), min=0.3, max=1.2, num_bits=4, narrow_range=True)],
        SINGLE,
        bad=lambda a: [Call(a(2), min=1, max=1), Call(a(2), num_bits=17)],
    ),
    Record(
        "FakeQuantWithMinMaxArgsGradient",
        lambda a: [Call(a(35), a(35), min=-1, max=1)],
        SINGLE,
        bad=lambda a: [Call(a(2), a(3))],
        differentiable=False,
    ),
    *trained("FakeQuantWithMinMaxVars", scalars, lambda a: [Call(a(3), LOWS, HIGHS)]),
    *trained("FakeQuantWithMinMaxVarsPerChannel", lambda a: (LOWS, HIGHS), lambda a: [Call(a(4), LOWS, HIGHS)]),
    Record(
        "QuantizeAndDequantize",
        lambda a: [Call(a(35)), Call(a(35), range_given=True, input_min=-1, input_max=0.5)],
        SINGLE,
        looped=True,
        differs="TensorFlow no longer runs it",
    ),
    Record(
        "QuantizeAndDequantizeV2",
        round_trips,
        SINGLE,
        lambda a: [Call(a(3) * 0, *scalars(a))],
        bad_round_trips,
        looped=True,
    ),
    Record(
        "QuantizeAndDequantizeV3",
        lambda a: [Call(a(35), *scalars(a), np.array(5, "int32"))],
        SINGLE,
        bad=lambda a: [Call(a(3), *scalars(a), np.array(64, "int32"))],
        looped=True,
    ),
    Record("QuantizeAndDequantizeV4", lambda a: round_trips(a)[:1], SINGLE, looped=True),
    Record(
        "quantization.quantize_and_dequantize_v2",
        lambda a: [Call(a(17, 3), LOWS, HIGHS, range_given=True, axis=1)],
        SINGLE,
        looped=True,
        differs="TensorFlow refuses a given range for each channel",
    ),
    Record("QuantizeAndDequantizeV4Grad", lambda a: [Call(a(17, 3), a(17, 3), LOWS, HIGHS, axis=1)], **NO_SLOPE),
    Record("QuantizeV2", lambda a: [Call(a(35), *scalars(a), T="quint8")], **NO_SLOPE),
    Record(
        "quantization.quantize",
        lambda a: [
            *conversions(a, lambda name: a(17, 3)),
            Call(a(17), *scalars(a, 0, 0), "quint8"),
            Call(a.of([0.5, 1.5, -2.5]), *scalars(a, -32768, 32767), "qint16", "SCALED", "HALF_TO_EVEN"),
        ],
        bad=lambda a: [Call(a(2), *scalars(a, 1, 0), "qint8"), Call(a(2), LOWS, HIGHS, "qint8", axis=0)],
        **NO_SLOPE,
    ),
    Record("Dequantize", lambda a: conversions(a, integers), function=dequantized, **NO_SLOPE),
    Record(
        "QuantizedConcat",
        lambda a: [Call(integers("quint8"), integers("quint8"), [-1.0, 0.1], [high, 2.3]) for high in (1.2, 3.0)],
        function=joined,
        **NO_SLOPE,
    ),
]
