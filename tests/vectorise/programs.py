"""Programs that use vectorized_map and Jacobians, for Thalweg or TensorFlow. Each takes `tf` and a batch [n, 3]."""

import numpy as np

WEIGHTS = np.random.default_rng(0).normal(size=(3, 3)).astype(np.float32)
FILTER = np.random.default_rng(1).normal(size=(2, 2, 1, 2)).astype(np.float32)
BATCH = np.float32([[0.5, -1, 2], [-0.3, 0.2, 1], [4, 0.1, -2], [-2, 3, 0.7]])


def _gradient(tf, loss, *arrays):
    sources = [tf.convert_to_tensor(x) for x in arrays]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        y = loss(*sources)
    return tape.gradient(y, sources)


def _recurrence(tf, x, w):
    def turn(i, h, outputs):
        h = tf.tanh(h @ w + x[i])
        return i + 1, h, outputs.write(i, h)

    start = 0, tf.zeros([1, 3]), tf.TensorArray(tf.float32, 3)
    return tf.while_loop(lambda i, *_: i < 3, turn, start)[2].stack()


def dense_gradients(tf, x):
    return _gradient(tf, lambda w: tf.reduce_sum(tf.tanh(x[None] @ w) ** 2), WEIGHTS)


def filter_gradients(tf, x):
    image = (x[:, None] * x)[None, :, :, None]
    return _gradient(tf, lambda f: tf.nn.max_pool2d(tf.nn.conv2d(image, f, 1, "SAME"), 2, 1, "VALID"), FILTER)


def shapes_stay_shared(tf, x):
    return tf.reshape(tf.tile(x, [2]), [tf.shape(x)[0], -1]) + tf.ones(tf.size(x))[:, None]


def indexed(tf, x):
    i = tf.argmax(x)
    return tf.gather(WEIGHTS, i) * x[i]


def shared_branch(tf, x):
    return tf.cond(tf.reduce_sum(tf.random.uniform([0])) > 1, lambda: tf.ones(3), lambda: x * 2)


def own_branch(tf, x):
    return tf.cond(x[0] > 0, lambda: tf.sqrt(x[0]) * x, lambda: tf.math.log(-x[0]) + x)


def own_case(tf, x):
    return tf.switch_case(tf.cast(x[0], tf.int32), [lambda: x, lambda: -x], lambda: x * x)


def shared_loop(tf, x):
    return tf.while_loop(lambda i, a, b: i < 3, lambda i, a, b: (i + 1, b, a * x), (0, tf.ones(3), tf.ones(3)))[1:]


def own_loop(tf, x):
    return tf.while_loop(lambda y: tf.reduce_sum(y * y) < 50, lambda y: [y * 1.5 + tf.tanh(x)], [x])


def own_loop_gradient(tf, x):
    return _gradient(tf, lambda x: own_loop(tf, x), x)


def recurrence(tf, x):
    return _recurrence(tf, x, WEIGHTS)


def recurrence_gradients(tf, x):
    return _gradient(tf, lambda w, x: _recurrence(tf, x, w), WEIGHTS, x)


def custom_gradient(tf, x):
    @tf.custom_gradient
    def scaled(x):
        return 2 * x, lambda grad: grad * tf.reduce_sum(x)

    return scaled(x)


def nested(tf, x):
    return tf.vectorized_map(lambda row: row * tf.reduce_max(x * row), tf.constant(WEIGHTS) + x)


def hessian(tf, x):
    with tf.GradientTape() as outer:
        outer.watch(x)
        (gradient,) = _gradient(tf, lambda x: tf.reduce_logsumexp(x * x), x)
    return outer.jacobian(gradient, x)


# Functions of one element.
ELEMENTWISE = [
    dense_gradients, filter_gradients, shapes_stay_shared, indexed, shared_branch, own_branch, own_case, shared_loop,
    own_loop, own_loop_gradient, recurrence, recurrence_gradients, custom_gradient, nested, hessian,
]  # fmt: skip


def jacobians(tf, x, **options):
    w, unused = tf.constant(WEIGHTS), tf.ones(2)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, w, unused])
        y = tf.nn.softmax(x @ w)[:, :2]
    return tape.jacobian(y, [x, w, unused], "zero", **options), tape.batch_jacobian(y, x, **options)
