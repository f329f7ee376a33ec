"""Single calls. A builder takes a framework's module and returns the call, which gives one or more tensors."""

import collections
import os
import tempfile
from functools import partial

import numpy as np

from benchmarks import answers, frameworks, measure, reading
from benchmarks.frameworks import JAX, PYTORCH

MATMUL_SIZE = 1024


def _arrays(convert, *shapes):
    rng = np.random.default_rng(0)
    return [convert(rng.standard_normal(shape, np.float32)) for shape in shapes]


def add(tf):
    x, y = _arrays(tf.constant, 8, 8)
    return lambda: tf.add(x, y)


def add_torch(torch):
    x, y = _arrays(torch.tensor, 8, 8)
    return lambda: torch.add(x, y)


def index(tf):
    (x,) = _arrays(tf.constant, (8, 8))
    return lambda: x[1:5, 2]


def index_torch(torch):
    (x,) = _arrays(torch.tensor, (8, 8))
    return lambda: x[1:5, 2]


def tape_step(tf):
    x, *initial = _arrays(tf.constant, (16, 16), (16, 16), (16, 16))
    w1, w2 = map(tf.Variable, initial)

    def call():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(tf.matmul(tf.tanh(tf.matmul(x, w1)), w2)))
        return tape.gradient(loss, [w1, w2])

    return call


def tape_step_torch(torch):
    x, *initial = _arrays(torch.tensor, (16, 16), (16, 16), (16, 16))
    w1, w2 = map(torch.nn.Parameter, initial)
    return lambda: torch.autograd.grad((torch.tanh(x @ w1) @ w2).square().mean(), [w1, w2])


def large_chain(tf):
    (x,) = _arrays(tf.constant, (2000, 2000))
    # Summed down the columns, because a softmax's rows add up to 1 whatever went before.
    return lambda: tf.reduce_sum(tf.nn.softmax(tf.tanh(x) * x), 0)


def large_chain_torch(torch):
    (x,) = _arrays(torch.tensor, (2000, 2000))
    return lambda: torch.softmax(torch.tanh(x) * x, -1).sum(0)


def conv2d(tf):
    x, kernel = _arrays(tf.constant, (16, 56, 56, 48), (3, 3, 48, 48))
    return lambda: tf.nn.conv2d(x, kernel, 1, "SAME")


def conv2d_torch(torch):
    x, kernel = _arrays(torch.tensor, (16, 56, 56, 48), (3, 3, 48, 48))
    x, kernel = x.permute(0, 3, 1, 2), kernel.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
    return lambda: torch.conv2d(x, kernel, padding=1).permute(0, 2, 3, 1)


def trivial_function(tf):
    (x,) = _arrays(tf.constant, 8)
    function = tf.function(lambda x: x + 1.0)
    return lambda: function(x)


def trivial_function_jax(jax):
    (x,) = _arrays(jax.device_put, 8)
    function = jax.jit(lambda x: x + 1.0)
    return lambda: function(x).block_until_ready()


def scalar_loop(tf):
    (start,) = _arrays(tf.constant, ())

    @tf.function
    def function(x):
        for i in tf.range(10_000):
            if i % 3 == 0:
                x *= 0.5
            else:
                x += tf.cast(i, tf.float32)
        return x

    return lambda: function(start)


def image_pipeline(tf):
    rng = np.random.default_rng(0)
    images, labels = rng.integers(0, 256, (20_000, 28, 28, 1), np.uint8), rng.integers(0, 10, 20_000)
    dataset = (
        tf.data.Dataset.from_tensor_slices((images, labels))
        .shuffle(10_000, seed=1)
        .map(lambda image, label: (tf.cast(image, tf.float32) / 255, label), num_parallel_calls=tf.data.AUTOTUNE)
        .batch(64)
        .prefetch(tf.data.AUTOTUNE)
    )
    # The last batch is the right one only if the whole shuffle was.
    return lambda: collections.deque(dataset, maxlen=1).pop()


def matmul(tf, size=MATMUL_SIZE):
    a, b = _arrays(tf.constant, (size, size), (size, size))
    function = tf.function(lambda a, b: tf.matmul(a, b))
    return lambda: function(a, b)


def matmul_torch(torch, size=MATMUL_SIZE):
    a, b = _arrays(torch.tensor, (size, size), (size, size))
    return lambda: a @ b


def matmul_jax(jax, size=MATMUL_SIZE):
    a, b = _arrays(jax.device_put, (size, size), (size, size))
    function = jax.jit(lambda a, b: a @ b)
    return lambda: function(a, b).block_until_ready()


def checkpoint(tf, durable):
    """Writes 25 variables of 4 MB over the last checkpoint, and reads them into others. TensorFlow never syncs."""
    if not durable:
        os.fsync = lambda descriptor: None  # each case has a process of its own
    sources = _arrays(tf.Variable, *[(1000, 1000)] * 25)
    targets = [tf.Variable(tf.zeros_like(x)) for x in sources]
    writer, reader = tf.train.Checkpoint(weights=sources), tf.train.Checkpoint(weights=targets)
    folder = tempfile.TemporaryDirectory()

    def call():
        reader.read(writer.write(os.path.join(folder.name, "ckpt"))).assert_consumed()
        return [targets[0].value(), targets[-1].value()]

    return call


# For each call, its builder in TensorFlow's API and those of the other peers.
MATMUL = f"matmul {MATMUL_SIZE}x{MATMUL_SIZE}"
CALLS = {
    "eager add of 8 floats": (add, {PYTORCH: add_torch}),
    "eager x[1:5, 2]": (index, {PYTORCH: index_torch}),
    "eager tape step, 16x16": (tape_step, {PYTORCH: tape_step_torch}),
    "eager tanh, multiply, softmax, sum of 2000x2000": (large_chain, {PYTORCH: large_chain_torch}),
    "eager conv2d, 16x56x56x48 by 3x3x48": (conv2d, {PYTORCH: conv2d_torch}),
    "trivial tf.function": (trivial_function, {JAX: trivial_function_jax}),
    "10,000 turns of a scalar loop with a branch": (scalar_loop, {}),
    MATMUL: (matmul, {JAX: matmul_jax, PYTORCH: matmul_torch}),
}
DATA = {
    "tf.data: 20,000 images, shuffle, map, batch, prefetch": (image_pipeline, {}),
    "checkpoint of 100 MB, write and read, without fsync": (partial(checkpoint, durable=False), {}),
    "checkpoint of 100 MB, write and read, with fsync": (partial(checkpoint, durable=True), {}),
    "tf.data: 20,000 TFRecords, batch, parse_example": (reading.examples, {}),
    "tf.data: 128 JPEG photos, decode, resize, batch": (reading.photos, {}),
}


def run(framework, name):
    ours, others = (CALLS | DATA)[name]
    call = others.get(framework, ours)(frameworks.load(framework))
    result = call()
    tensors = result if isinstance(result, list | tuple) else [result]
    return {"answer": answers.digest(*tensors), "seconds": measure.median_seconds(call)}
