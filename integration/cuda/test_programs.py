"""Whole programs on the GPU, against the same on the CPU."""

import contextlib
import itertools

import numpy as np
import pytest

import thalweg as tf
from benchmarks.training import tensorflow_api, workloads
from tests.compiler import random_programs
from thalweg._engine.targets.cuda import libraries


def compiled(function):
    return tf.function(function, autograph=False, jit_compile=True)


def assert_agrees(function, *arrays, tolerance=1e-5):
    """The second call captures a graph, and the third replays it."""
    want = tf.nest.flatten(function(*map(tf.constant, arrays)))
    with tf.device("GPU"):
        run = compiled(function)
        first, *others = ([np.asarray(y) for y in tf.nest.flatten(run(*arrays))] for _ in range(3))
    np.testing.assert_equal(others, [first] * 2)
    for got, y in zip(first, map(np.asarray, want), strict=True):
        assert got.dtype == y.dtype
        np.testing.assert_allclose(
            got.astype(float), y.astype(float), 0, tolerance * np.abs(y.astype(float)).max(), strict=True
        )


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("seed", range(400))
def test_random_programs(seed):
    want = random_programs.outcome(seed)
    with tf.device("GPU"), random_programs.all_sizes_symbolic() if seed % 4 == 0 else contextlib.nullcontext():
        got = random_programs.outcome(seed, compiled)
    random_programs.assert_close(got, want, f"seed {seed}")


SMALL = {
    "tiny": {},
    "mlp": {"batch": 12, "sizes": (70, 33, 20, 10)},
    "cnn": {"batch": 3, "side": 12, "channels": (1, 4, 6)},
    "lstm": {"batch": 3, "steps": 7, "features": 5, "hidden": 6},
    "transformer": {"batch": 2, "tokens": 9, "width": 16, "heads": 2, "hidden": 20},
}


def training_steps(name):
    """Benchmark steps on the CPU and on the GPU. The second needs no scope, since its variables are there."""
    workload = workloads.BUILDERS[name](**SMALL[name])
    with tf.device("GPU"):
        on_gpu = tensorflow_api.build(tf, workload, True)
    return tensorflow_api.build(tf, workload), on_gpu


@pytest.mark.parametrize("name", SMALL)
def test_training(name):
    want, got = ([step() for _ in range(6)] for step in training_steps(name))
    np.testing.assert_allclose(got, want, 2e-4)


@pytest.mark.parametrize("name", SMALL)
def test_a_step_is_one_graph(name, calls):
    _, step = training_steps(name)
    step(), step(), calls.clear(), step()
    assert calls["cuGraphLaunch"] == 1
    assert not any(
        calls[x] for x in ("cuLaunchKernel", "cublasLtMatmul", "cudnnConvolutionForward", "cuStreamBeginCapture")
    )
    assert calls["cuMemcpyDtoHAsync"] <= 2  # the loss, and whether the labels were in range


@pytest.mark.parametrize(("length", "inner"), [*itertools.product([2, 5, 17, 33, 257], [1, 35]), (9000, 1), (17000, 2)])
def test_each_team_of_threads(length, inner):
    def function(x):
        mean, variance = tf.nn.moments(x, 1, keepdims=True)
        return (x - mean) / tf.sqrt(variance + 1), tf.nn.softmax(x, 1), tf.argmax(x, 1), tf.reduce_any(x > 2, 1)

    assert_agrees(function, normal(3, length, inner))


def test_a_reduction_may_update_what_it_reads():
    x = normal(5, 300)
    with tf.device("GPU"):
        total = tf.Variable(np.ones((5, 1), np.float32))
    step = compiled(lambda x: total.assign(tf.reduce_sum(x * total, 1, keepdims=True)))
    step(x), step(x)
    np.testing.assert_allclose(total, x.sum(1, keepdims=True) ** 2, 1e-4)


def convolution_and_gradients(**options):
    def function(x, filters):
        with tf.GradientTape() as tape:
            tape.watch([x, filters])
            y = tf.nn.convolution(x, filters, **options)
            loss = tf.reduce_sum(tf.sin(y))
        return y, tape.gradient(loss, [x, filters])

    return function


@pytest.mark.parametrize("seed", range(120))
def test_random_convolutions(seed):
    rng = np.random.default_rng(seed)
    rank, dilated = rng.choice([1, 2, 2, 2, 3]), rng.random() < 0.3
    taps, moves = rng.integers(1, 4, (2, rank)).tolist()
    options = {"dilations" if dilated else "strides": moves, "padding": rng.choice(["SAME", "VALID"]).item()}
    batch, channels, features = rng.integers(1, 5, 3).tolist()
    shapes = (batch, *rng.integers(7, 11, rank).tolist(), channels), (*taps, channels, features)
    assert_agrees(convolution_and_gradients(**options), *(normal(*x) for x in shapes), tolerance=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_convolutions_that_cudnn_cannot_do(dtype, machine, monkeypatch):
    if machine:
        monkeypatch.setattr(machine, "cudnn_refuses", True)
    monkeypatch.setattr(libraries.WindowProduct, "_MOST_WORKSPACE", -1)
    function = convolution_and_gradients(padding="SAME", strides=[1, 2])
    assert_agrees(function, normal(2, 7, 8, 3, dtype=dtype), normal(3, 2, 3, 5, dtype=dtype))


@pytest.mark.parametrize(
    ("image", "taps", "options"),
    [
        ((2, 8, 8), (3, 3), {}),
        ((1, 9, 8), (5, 3), {"strides": 2}),
        ((2, 8, 8), (3, 3), {"dilations": 2}),
        ((2, 20), (3,), {}),
    ],
)
def test_common_convolutions_go_to_cudnn(image, taps, options, calls):
    function = convolution_and_gradients(padding="SAME", **options)
    with tf.device("GPU"):
        compiled(function)(normal(*image, 4), normal(*taps, 4, 5))
    assert (calls["cudnnConvolutionForward"], calls["cudnnConvolutionBackwardFilter"]) == (2, 1)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "int32"])
def test_products_of_views(dtype):
    def function(a, b):
        a, b = tf.cast(a, dtype), tf.cast(b, dtype)
        views = [
            (x, tf.linalg.matrix_transpose(x), x[:, 1:, 1:], x[::2], x[:1], x[0], x[:, ::-1], x[..., ::2])
            for x in (a, b)
        ]
        pairs = [(x, y) for x, y in itertools.product(*views) if x.shape[-1] == y.shape[-2]]
        return [
            x @ y
            for x, y in pairs
            if x.shape[:-2] == y.shape[:-2] or 1 in (x.shape[0], y.shape[0]) or 2 in (x.ndim, y.ndim)
        ]

    assert_agrees(function, *(np.round(normal(3, 6, 6) * n) for n in (1, 2)), tolerance=0)


def test_a_batch_may_be_longer_than_cublas_takes():
    assert_agrees(lambda a, b: a @ b, normal(70_000, 2, 3), normal(70_000, 3, 5))


def test_float64_keeps_its_subnormals():
    x = np.array([5e-324, 1e-310, 2.3e-308, 1, 1e308, 0, -1e-310, np.inf, np.nan])
    with tf.device("GPU"), np.errstate(all="ignore"):
        np.testing.assert_allclose(compiled(tf.math.log)(x), np.log(x), 1e-15)


def test_tensor_float_has_its_switch():
    x = np.full((128, 128), 1 + 2**-13, np.float32)
    with tf.device("GPU"):
        product = compiled(lambda x: x @ tf.eye(128))
        np.testing.assert_array_equal(product(x), x)
        tf.config.experimental.enable_tensor_float_32_execution(True)
        np.testing.assert_array_equal(product(x), 1)


@pytest.mark.parametrize("width", [1, 5, 300])
def test_scatters_keep_their_order(width):
    def function(table, indices, rows):
        at = indices[:, None]
        return (
            tf.tensor_scatter_nd_add(table, at, rows),
            tf.tensor_scatter_nd_update(table, at, rows),
            tf.gather(table, indices),
        )

    assert_agrees(
        function, normal(37, width), np.random.default_rng(0).integers(0, 37, 200), normal(200, width), tolerance=0
    )


def test_loops_and_branches_that_values_steer():
    def function(x):
        def turn(n, x):
            return n + 1, tf.cond(
                n % 3 == 0, lambda: tf.tanh(x @ x), lambda: x / tf.norm(x) + 0.01 * tf.cast(n, x.dtype)
            )

        return tf.while_loop(lambda n, x: tf.reduce_sum(x) < 6, turn, (0, x))

    assert_agrees(function, normal(6, 6) / 10, tolerance=1e-4)


def test_host_ops_get_copies():
    def function(x):
        values = tf.linalg.eigvalsh(tf.exp(x) @ tf.transpose(tf.exp(x)))
        kept = tf.boolean_mask(values, values > 1)
        return tf.tanh(kept) + tf.numpy_function(np.sum, [kept], x.dtype), tf.strings.length(
            tf.as_string(tf.size(kept))
        )

    assert_agrees(function, normal(7, 7), tolerance=1e-4)


@pytest.mark.parametrize("workspace", [2**30, -1], ids=["by cuDNN", "written out"])
def test_sizes_may_change(workspace, monkeypatch):
    monkeypatch.setattr(libraries.WindowProduct, "_MOST_WORKSPACE", workspace)
    function = convolution_and_gradients(padding="SAME")
    run, filters = (
        tf.function(function, [tf.TensorSpec([None, 6, 6, 2]), tf.TensorSpec([3, 3, 2, 4])], jit_compile=True),
        normal(3, 3, 2, 4),
    )
    for batch in (2, 3, 5, 3, 5, 3, 5, 1):
        with tf.device("GPU"):
            got = tf.nest.flatten(run(x := normal(batch, 6, 6, 2), filters))
        for a, b in zip(got, tf.nest.flatten(function(tf.constant(x), tf.constant(filters)))):
            np.testing.assert_allclose(a, b, 1e-3, 1e-4)


def test_random_numbers_are_the_cpus():
    def draws():
        tf.random.set_seed(3)
        draw = compiled(lambda: (tf.random.uniform([70]), tf.nn.dropout(tf.random.normal([70]), 0.5)))
        return np.array([draw() for _ in range(4)])

    with tf.device("GPU"):
        got = draws()
    np.testing.assert_allclose(got, draws(), 1e-5, 1e-6)
