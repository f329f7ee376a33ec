import numpy as np

from tests.ops.record import FLOATS, Call, Record, by_position

KEY = np.array([2**63 + 12345], np.uint64)
COUNTER = np.array([2**64 - 3, 7], np.uint64)  # about to carry
PHILOX, THREEFRY = 1, 2
SEED = np.array([7, -3])
SEEDS = {"seed": 5, "seed2": 11}
STATE = np.array([-3, 7, 12345])
EVERY_FLOAT = (*FLOATS, "bfloat16")
MANY = [1000, 1000]


def streamed(shape, *rest, **attrs):
    return Call(shape, *rest, **SEEDS, **attrs)


def seeded(shape, *rest, **attrs):
    return Call(shape, SEED, *rest, **attrs)


def keyed(shape, *rest, **attrs):
    return Call(shape, KEY, COUNTER, PHILOX, *rest, **attrs)


def generated(shape, *rest, **attrs):
    return Call(PHILOX, shape, *rest, **attrs)


def new_variable(tf, call):
    return tf.Variable(STATE)


def on_a_variable(name):
    """Options for an op that takes a generator's variable. It gives the op's result and the next state."""

    def run(tf, state, *args, **attrs):
        state.assign(STATE)
        state.assign_add([0] * len(STATE))  # TensorFlow's binomial op loses its update if the buffer is shared
        result = by_position(tf, name)(state.handle, *args, **attrs)
        return result, state.read_value()

    return {"function": run, "setup": new_variable}


def retired(ours, successor):
    """For an op that only old graphs hold. TensorFlow now refuses it, and so runs the op that replaced it."""
    return lambda tf, *args, **attrs: (ours if tf.__name__ == "thalweg" else successor)(tf, *args, **attrs)


def record(name, samples, dtypes, large=lambda a: None, differentiable=False, **options):
    """A record that starts its stream again if its calls are `streamed`."""
    has_stream = not name.startswith(("Stateless", "Stateful", "Rng", "random.stateless_"))
    options = {"seeded": has_stream, "looped": True} | options
    return Record(name, samples, dtypes, large=large, differentiable=differentiable, **options)


def plain(name, call, dtypes=("float32",), shapes=([5, 7],), bad=()):
    return record(
        name,
        lambda a: [call(shape, dtype=a.dtype) for shape in (shapes if a.dtype == dtypes[0] else shapes[:1])],
        dtypes,
        lambda a: call(MANY, dtype=a.dtype),
        bad=lambda a: [call([-1], dtype=a.dtype), *bad],
        **on_a_variable(name) if name.startswith("Stateful") else {},
    )


def integers(name, call, dtypes=("int32",)):
    return record(
        name,
        lambda a: [
            call([5, 7], a.of(3), a.of(1000)),
            call([9], a.of(np.iinfo(a.dtype).min), a.of(np.iinfo(a.dtype).max)),
        ],
        dtypes,
        lambda a: call(MANY, a.of(3), a.of(1000)),
        bad=lambda a: [call([2], a.of(3), a.of(3))] if call is not generated else [],
        **on_a_variable(name) if call is generated else {},
    )


def with_parameters(name, call, parameters, dtypes=("float32",), own_axes=True, attrs=lambda a: {}, **options):
    """`parameters(a)` are vectors of one length. With `own_axes`, the op's shape must end with that."""

    def sized(a, rows):
        return call([rows, *parameters(a)[0].shape * own_axes], *parameters(a), **attrs(a))

    return record(
        name,
        lambda a: [sized(a, 6), sized(a, 0)][: 1 + (a.dtype == dtypes[0])],
        dtypes,
        lambda a: sized(a, 100_000),
        bad=lambda a: [call([3, 99] if own_axes else [-1], *parameters(a), **attrs(a))],
        **options,
    )


def alphas(a):
    return [a.of([0.3, 1, 2.5, 40])]


def rates(a):
    return [a.of([0, 0.5, 9, 10, 700])]


def trials(a):
    return [a.of([0, 7, 7, 20, 1000, 1000, 50]), a.of([0.5, 0, 1, 0.2, 0.01, 0.7, 0.9])]


def bounds(a):
    """For each kind of proposal, and mirrored."""
    low, high = [-2, 0.9, 5, -np.inf, -0.5], [4, 1.2, np.inf, -3, 0.5]
    return [a.of([0, 1, 1, 0, 0]), a.of([1, 2, 1, 1, 1]), a.of(low), a.of(high)]


def same_dtype(a):
    return {"dtype": a.dtype}


def categories(name, call):
    return record(
        name,
        lambda a: [call(a(3, 11), 5), call(a(1, 1), 2, output_dtype="int32"), call(a(0, 3), 2)],
        FLOATS,
        lambda a: call(a(1, 1000), 1_000_000),  # with more rows, TensorFlow's stream depends on its threads
        edges=lambda a: [call(a.of([[-np.inf, 900, np.nan, 901], [-np.inf] * 4]), 6)],
        bad=lambda a: [call(a(3), 2), call(a(2, 3), -1), call(a(2, 0), 1)],
    )


def shuffles(name, call, **options):
    return record(
        name,
        lambda a: [call(a(9, 2)), call(a()), call(a(1, 3)), call(a(0))][: 4 if a.dtype == "float32" else 1],
        ["float32", "string"],
        lambda a: call(a(1_000_000)),
        **options,
    )


def scrambling(name):
    return Record(
        name, lambda a: [Call(a.of([7, -3]))], ["int32", "int64"], bad=lambda a: [Call(a(3))], large=lambda a: None
    )


SHAPES = [5, 7], [0], [], [131, 131]
RECORDS = [
    scrambling("StatelessRandomGetKeyCounter"),
    scrambling("StatelessRandomGetKeyCounterAlg"),
    record("StatelessRandomGetAlg", lambda a: [Call()], ["int32"]),
    plain(
        "StatelessRandomUniformV2",
        keyed,
        EVERY_FLOAT,
        shapes=SHAPES,
        bad=[Call([2], KEY, KEY, PHILOX), Call([2], KEY, COUNTER, THREEFRY), Call([2], KEY, COUNTER, 9)],
    ),
    plain("StatelessRandomNormalV2", keyed, EVERY_FLOAT, shapes=SHAPES),
    plain("StatelessTruncatedNormalV2", keyed, EVERY_FLOAT, shapes=SHAPES),
    plain("StatelessRandomUniformFullIntV2", keyed, ["int32", "uint64"]),
    integers("StatelessRandomUniformIntV2", keyed, ["int32", "int64"]),
    *[plain(name, seeded) for name in ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal")],
    plain("StatelessRandomUniformFullInt", seeded, ["uint32"]),
    integers("StatelessRandomUniformInt", seeded),
    *[plain(name, streamed) for name in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")],
    integers("RandomUniformInt", streamed),
    *[plain(name, generated) for name in ("StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal")],
    record(
        "StatefulStandardNormal",
        lambda a: [Call([5, 7])],
        ["float32"],
        function=retired(
            on_a_variable("StatefulStandardNormal")["function"],
            lambda tf, state, shape: on_a_variable("StatefulStandardNormalV2")["function"](tf, state, PHILOX, shape),
        ),
        setup=new_variable,
    ),
    plain("StatefulUniformFullInt", generated, ["int64"]),
    integers("StatefulUniformInt", generated),
    record(
        "RngReadAndSkip",
        lambda a: [Call(PHILOX, a.of(5))],
        ["uint64"],
        bad=lambda a: [Call(THREEFRY, a.of(5)), Call(PHILOX, a.of([5, 6]))],
        **on_a_variable("RngReadAndSkip"),
    ),
    record("RngSkip", lambda a: [Call(PHILOX, a.of(5))], ["int64"], **on_a_variable("RngSkip")),
    record(
        "NonDeterministicInts",
        lambda a: [Call([4, 5])],
        ["int64"],
        function=lambda tf, shape: tf.not_equal(*[tf.raw_ops.NonDeterministicInts(shape=shape) for _ in range(2)]),
        seeded=False,
    ),
    # Gamma's gradient keeps a sample's quantile, which finite differences of one stream don't. So it has no float64.
    with_parameters("RandomGamma", streamed, alphas, own_axes=False, differentiable=True),
    with_parameters("StatelessRandomGammaV2", seeded, alphas, differentiable=True),
    with_parameters("StatelessRandomGammaV3", keyed, alphas, ["float32", "float16"], differentiable=True),
    Record(
        "RandomGammaGrad",
        lambda a: [Call(a(4, 5, low=0.1, high=9), a(4, 5, low=0.1, high=9)), Call(a(5, low=0.1), a(3, 1, low=0.1))],
        FLOATS[:2],
        edges=lambda a: [Call(a.of([1, -1, 2, np.nan]), a.of([0, 1, -1, 1]))],
        differentiable=False,
        slack=10,
    ),
    with_parameters(
        "RandomPoisson",
        streamed,
        rates,
        own_axes=False,
        function=retired(
            lambda tf, shape, rate, **seeds: by_position(tf, "RandomPoisson")(shape, rate, **seeds),
            lambda tf, shape, rate, **seeds: tf.raw_ops.RandomPoissonV2(
                shape=shape, rate=rate, dtype=rate.dtype, **seeds
            ),
        ),
    ),
    with_parameters("RandomPoissonV2", streamed, rates, ["float32", "int32"], own_axes=False),
    with_parameters("StatelessRandomPoisson", seeded, rates, FLOATS[:2], attrs=same_dtype),
    with_parameters("StatelessRandomBinomial", seeded, trials, FLOATS[:2], attrs=same_dtype),
    with_parameters(
        "StatefulRandomBinomial",
        generated,
        trials,
        **on_a_variable("StatefulRandomBinomial"),
    ),
    # With many samples, the streams of these two depend on TensorFlow's threads.
    record(
        "ParameterizedTruncatedNormal",
        lambda a: [streamed([5, 3], *bounds(a)), streamed([4, 5], *[x[0, ...] for x in bounds(a)])],
        FLOATS[:2],
        bad=lambda a: [
            streamed([4, 3], *bounds(a)),
            streamed([2], 0.0, 1.0, 2.0, 2.0),
            streamed([2], 0.0, 0.0, 1.0, 2.0),
        ],
    ),
    record(
        "StatelessParameterizedTruncatedNormal",
        lambda a: [seeded([3, 5], *bounds(a)), seeded([2, 3], a(2, 1), a.of(1), a(3, high=0), a.of(1))],
        FLOATS[:2],
        bad=lambda a: [seeded([5, 3], *bounds(a)), seeded([2], 0.0, 1.0, -np.inf, np.inf)],
    ),
    categories("Multinomial", streamed),
    categories("StatelessMultinomial", lambda logits, count, **attrs: Call(logits, count, SEED, **attrs)),
    shuffles("RandomShuffle", streamed),
    shuffles("StatelessShuffle", keyed),
    record(
        "RandomIndexShuffle",
        lambda a: [
            Call(a.of(range(9)), [1, 2, 3], a.of(70_000)),
            Call(a.of(3), [[1, 2, 3], [2**30, 5, 6]], np.array([9, np.iinfo(a.dtype).max], a.dtype), rounds=8),
        ],
        ["int32", "uint64"],
        lambda a: Call(a.of(range(1_000_000)), a.of([1, 2, 3]), a.of(999_999)),
        bad=lambda a: [
            Call(5, [1, 2, 3], 4),
            Call(-1, [1, 2, 3], 4),
            Call(1, [1, 2], 4),
            Call([1, 2], [1, 2, 3], [4] * 3),
        ],
        seeded=False,
    ),
    record(
        "random.stateless_uniform",
        lambda a: [Call([3, 5], SEED, -3, 9, a.dtype), Call([], [1, 2], 0, 5, a.dtype, alg="philox")],
        ["float32", "int32"],
        lambda a: Call(MANY, SEED, -3, 9),
        bad=lambda a: [
            Call([2], [1, 2], dtype="int32"),
            Call([2], [1, 2], alg="dice"),
            Call([2], [1, 2], alg="threefry"),
        ],
        looped=False,
    ),
    record(
        "random.stateless_normal",
        lambda a: [Call([3, 5], [1, 2], a(5), a(), a.dtype)],
        FLOATS[:2],
        lambda a: Call(MANY, SEED, a(1000), a()),
        differentiable=True,
        looped=False,
    ),
    record(
        "random.stateless_truncated_normal", lambda a: [seeded([3, 5], a(5), a())], ["float32"], differentiable=True
    ),
    record(
        "random.stateless_gamma",
        lambda a: [seeded([3, 2, 4], *alphas(a), a(2, 1, low=1))],
        ["float32"],
        differentiable=True,
    ),
    record("random.stateless_binomial", lambda a: [seeded([3, 2], [10, 90], a.of(0.25))], ["float32"]),
    record("random.gamma", lambda a: [Call([3], *alphas(a), a(2, 1, low=1), seed=1)], ["float32"], differentiable=True),
    record("random.split", lambda a: [Call(a.of([1, -2]), 3)], ["int32", "int64"], seeded=False),
    record("random.fold_in", lambda a: [Call(SEED, a.of(4))], ["int32", "int64"], seeded=False),
    record(
        "random.experimental.index_shuffle", lambda a: [Call(a.of([0, 5]), [5, 9], a.of(99))], ["int32"], seeded=False
    ),
]
