"""Checks that seeded random streams are TensorFlow's."""

import pytest
import tensorflow

import thalweg
from tests.ops.record import assert_same

BOTH = (thalweg, tensorflow)
FLOATS = ("float32", "float64", "float16", "bfloat16")


@pytest.fixture(autouse=True)
def forget_seeds():
    yield
    for tf in BOTH:
        tf.random.set_seed(None)


def every_draw(tf, seed):
    x = tf.ones([5, 7])
    floats = [
        draw(shape, dtype=dtype, seed=seed)
        for draw in (tf.random.uniform, tf.random.normal, tf.random.truncated_normal)
        for dtype in FLOATS
        for shape in ([1], [3, 67])
    ]
    return [
        *floats,
        tf.random.uniform([0], seed=seed),
        tf.random.uniform([7, 2], [-1, 0], 3, seed=seed),
        tf.random.normal([40_001], 3, 0.5, seed=seed),
        tf.random.uniform([35], -9, 1000, "int32", seed),
        tf.random.uniform([35], -9, 2**50, "int64", seed),
        tf.random.gamma([3], [0.5, 4], seed=seed),
        tf.random.poisson([3], tf.constant([0.5, 40]), seed=seed),
        tf.random.categorical(x, 3, seed=seed),
        tf.random.shuffle(tf.range(10), seed),
        tf.compat.v1.multinomial(x, 2, seed, output_dtype="int32"),
        tf.compat.v1.random_poisson(tf.constant(3.0), [4], seed=seed),
        tf.random_normal_initializer(seed=seed)([3]),
        tf.random_uniform_initializer(seed=seed)([3], "float64", partition_shape=[2]),
        tf.compat.v1.orthogonal_initializer(2.0, seed)([2, 2, 5]),
        tf.compat.v1.orthogonal_initializer(seed=seed)([4, 3]),
        tf.nn.dropout(x, 0.0, seed=seed),
        tf.nn.dropout(x, 0.3, seed=seed),
        tf.nn.dropout(x, tf.constant(0.5), [None, 1], seed),
    ]


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(("global_seed", "op_seed"), [(1234, None), (None, 5), (0, 0), (-1, 2**40), (0, None)])
def test_successive_calls(global_seed, op_seed, traced):
    def run(tf):
        tf.random.set_seed(global_seed)
        draw = tf.function(lambda: every_draw(tf, op_seed)) if traced else lambda: every_draw(tf, op_seed)
        before = draw() + draw()
        tf.random.set_seed(99)
        return before + draw()

    assert_same(*map(run, BOTH), (global_seed, op_seed))


def test_set_seed_inside_a_function():
    def run(tf):
        @tf.function
        def draw():
            tf.random.set_seed(5)
            first = tf.random.uniform([3])
            tf.random.set_seed(6)
            return [first, tf.random.uniform([3]), tf.function(lambda: tf.random.normal([3]))()]

        tf.random.set_seed(1)
        return [*draw(), *draw(), tf.random.uniform([3])]

    assert_same(*map(run, BOTH), "")


def test_bounded_normals_continue_their_stream():
    def run(tf):
        tf.random.set_seed(None)
        draw = tf.raw_ops.ParameterizedTruncatedNormal
        bounds = {"means": 0.0, "stdevs": 1.0, "minvals": -1.0, "maxvals": 3.0, "seed": 1}
        return [draw(shape=[2, 3], **bounds | other) for other in ({}, {"minvals": [0.0, 1]}, {})]

    assert_same(*map(run, BOTH), "")


def test_many_rejection_samples_agree():
    def run(tf):
        return [
            tf.random.stateless_poisson([20_000, 4], [1, 2], [3, 10, 37.5, 1e6]),
            tf.random.stateless_binomial([20_000, 3], [1, 2], [25.0, 21, 1e6], [0.1, 0.5, 0.8]),
            tf.random.stateless_gamma([20_000, 3], [1, 2], [0.1, 1, 1.5], dtype="float64"),
        ]

    assert_same(*map(run, BOTH), "")


@pytest.mark.parametrize("traced", [False, True])
def test_generator(traced):
    def run(tf):
        generator = tf.random.Generator.from_seed(2**70 + 2**63 + 5)

        def draw():
            return [
                generator.normal([2, 3], 1, 2),
                generator.truncated_normal([5], dtype="float64"),
                generator.uniform([], -1, 3),
                generator.uniform([4], 2, 9, "int64"),
                generator.uniform([4], None, None, "int32"),
                generator.uniform_full_int([3]),
                generator.binomial([3, 2], [10.0, 200], [0.5, 0.4]),
                generator.skip(3),
                generator.make_seeds(2),
                generator.key,
            ]

        draw = tf.function(draw) if traced else draw
        results = draw() + draw() + [child.normal([2]) for child in generator.split(2)]
        generator.reset_from_key_counter(-1, [2**64 - 1, 3])
        return [*results, *draw(), tf.random.Generator(generator).uniform([2]), generator.state.read_value()]

    assert_same(*map(run, BOTH), "")


@pytest.mark.parametrize("alg", ["philox", "threefry", 3])
@pytest.mark.parametrize("seed", [7, -7, 2**200 + 2**65, [1], [[1, 2], [3, 4]]])
def test_states_from_seeds(seed, alg):
    assert_same(*([tf.random.create_rng_state(seed, alg)] for tf in BOTH), "")
