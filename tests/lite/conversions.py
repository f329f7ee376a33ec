"""Functions to convert, each of a float32 tensor of shape [batch, 6, 6, 4], and the means to convert and check them."""

import numpy as np

import thalweg as tf

X = np.random.default_rng(0).normal(size=(3, 6, 6, 4)).astype(np.float32)


def weights(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32) / 4


def converter_for(function, shape=(None, 6, 6, 4), **settings):
    traced = tf.function(lambda x: function(x), autograph=False).get_concrete_function(tf.TensorSpec(shape))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
    vars(converter).update(settings)
    return converter


def cnn(x):
    x = tf.nn.conv2d(x, weights(3, 3, 4, 32), 1, "SAME") + weights(32)
    x = tf.nn.relu6(tf.nn.batch_normalization(x, weights(32), 1 + weights(32) ** 2, 0.1, 1.5, 1e-3))
    x = tf.nn.relu(x + tf.nn.depthwise_conv2d(x, weights(3, 3, 32, 1), [1, 1, 1, 1], "SAME"))
    x = tf.reshape(tf.nn.max_pool2d(x, 2, 2, "VALID"), [-1, 288])
    return tf.nn.softmax((x @ weights(288, 10) - weights(10)) / 16)


def _channels_first(x):
    x = tf.nn.conv2d(x, weights(2, 2, 6, 3), 1, [[0, 0], [0, 0], [1, 0], [2, 1]], "NCHW")
    return tf.nn.avg_pool2d(tf.nn.bias_add(x, weights(3), "NCHW"), (2, 1), (1, 2), "SAME", "NCHW")


def _growing(x):
    invariants = [tf.TensorShape([]), tf.TensorShape([None, 6, 6, 4])]
    return tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, tf.concat([y, x], 0)), (0, x), invariants)


_UNARY = "abs ceil cos cosh erf erfc exp expm1 floor negative round sigmoid sign sin sinh softplus square tanh"
_REDUCTIONS = tf.reduce_max, tf.reduce_mean, tf.reduce_min, tf.reduce_prod, tf.reduce_sum, tf.argmax, tf.argmin
_EQUATIONS = "bhwc,bhvc->bhwv", "bhwc,bhwc->b", "...c,...c->...", "bhwc,aijc->ha", "bhwc,bhwc->"

CASES = {
    "cnn": cnn,
    "unary": lambda x: [getattr(tf.math, name)(x) for name in _UNARY.split()],
    "positive": lambda x: [f(x * x + 1) for f in (tf.math.log, tf.math.log1p, tf.sqrt, tf.math.rsqrt)],
    "activations": lambda x: [f(x) for f in (tf.nn.elu, tf.nn.selu, tf.nn.gelu, tf.nn.silu, tf.nn.leaky_relu)],
    "softmax": lambda x: [tf.nn.softmax(x, 1), tf.nn.log_softmax(x), tf.nn.softsign(x), tf.nn.gelu(x, True)],
    "binary": lambda x: [f(x, x[:, :1] + 9) for f in (tf.maximum, tf.divide, tf.math.floormod, tf.atan2, tf.less)],
    "choices": lambda x: [tf.where((x > 0) & ~(x > 1), x, 2), tf.clip_by_value(x, 0, 1), tf.linalg.band_part(x, 1, 0)],
    "integers": lambda x: [tf.cast(x * 9, tf.int32) // 2 % 3, tf.one_hot(tf.argmax(x, -1), 4), tf.size(x)],
    "reductions": lambda x: [f(x, 2) for f in _REDUCTIONS] + [tf.reduce_any(x > 2, 1), tf.cumsum(x, 1, True, True)],
    "top_k": lambda x: list(tf.math.top_k(x, 2)),
    "slices": lambda x: [x[..., 1], x[:, None, ::-2, -1], x[-1], x[None, ..., None, 1:], x[tf.shape(x)[0] - 1, 2:]],
    "joins": lambda x: [*tf.split(x, [1, 5], 1), *tf.unstack(x, axis=3), tf.stack([x, -x], 2), tf.concat([x, x], -1)],
    "pads": lambda x: [tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], m, 2) for m in ("CONSTANT", "REFLECT", "SYMMETRIC")],
    "moves": lambda x: [
        tf.reverse(x, [1, -1]),
        tf.tile(x, [1, 2, 1, 1]),
        tf.gather(x, [3, 1], axis=2),
        tf.ones_like(x),
    ],
    "blocks": lambda x: [tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x, 2)],
    "resizing": lambda x: [tf.image.resize(x, (9, 4), method) for method in ("bilinear", "nearest")],
    "einsum": lambda x: (
        [tf.einsum(e, x, x) for e in _EQUATIONS] + [tf.einsum("wcde,bhwc->bdhe", weights(6, 4, 2, 3), x)]
    ),
    "products": lambda x: [tf.matmul(x, x, transpose_a=True), tf.matmul(x, weights(5, 4), transpose_b=True)],
    "convolutions": lambda x: [
        tf.nn.conv2d(x, weights(3, 2, 4, 5), (1, 2), "VALID"),
        tf.nn.conv2d(x, weights(2, 2, 2, 6), 1, "SAME", dilations=(2, 1)),
        tf.nn.depthwise_conv2d(x, weights(3, 3, 4, 2), [1, 2, 2, 1], "SAME") * weights(8),
        tf.nn.conv1d(x[:, 0], weights(3, 4, 2), 1, "SAME"),
        tf.nn.conv2d_transpose(x, weights(3, 3, 5, 4), [tf.shape(x)[0], 12, 12, 5], 2) + weights(5),
    ],
    "conv3d": lambda x: tf.nn.conv3d(x[..., None], weights(2, 3, 2, 1, 3), [1, 2, 1, 1, 1], "SAME"),
    "five_axes": lambda x: tf.nn.moments(tf.reshape(x, [-1, 6, 6, 2, 2]), [1, 2, 4]),
    "masks": lambda x: [tf.boolean_mask(x, x[0, :, 0, 0] > 0, axis=1), tf.gather_nd(x, [[0, 1], [2, 3]])],
    "segments": lambda x: [
        tf.math.unsorted_segment_sum(x, [1, 0, 1], 2),
        tf.scatter_nd([[3], [0], [1]], x, [4, 6, 6, 4]),
        tf.reverse_sequence(x, [2, 6, 3], 1, 0),
    ],
    "channels_first": _channels_first,
    "unfusable": lambda x: [(y := x @ weights(4, 4)), y + 1, 1 - x @ weights(4, 6), x @ weights(4, 6) * weights(6, 1)],
    "repeated_outputs": lambda x: [x, (y := x + 1), y, tf.constant([1, 2])],
    "cond": lambda x: [tf.cond(tf.reduce_sum(x) > limit, lambda: x * 2, lambda: x) for limit in (-1e3, 1e3)],
    "growing_loop": _growing,
    "map_fn": lambda x: tf.map_fn(lambda row: row[0] * 2, x),
    "scan": lambda x: tf.scan(lambda total, row: tf.tanh(total + row), tf.transpose(x, [1, 0, 2, 3])),
}


def check_case(interpreter_class, name, batch):
    content = converter_for(CASES[name], (batch, 6, 6, 4)).convert()
    runner = interpreter_class(model_content=content).get_signature_runner()
    results = runner(x=X)
    for index, expected in enumerate(tf.nest.flatten(CASES[name](tf.constant(X)))):
        actual = results[f"output_{index}"]
        assert (actual.dtype, actual.shape) == (expected.numpy().dtype, expected.numpy().shape), index
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, err_msg=str(index))


class Accumulator(tf.Module):
    def __init__(self):
        self.total, self.scale = tf.Variable([1.0, 2.0]), tf.Variable(10.0)

    @tf.function(input_signature=[], autograph=False)
    def peek(self):
        return {"total": self.total * self.scale}

    @tf.function(input_signature=[tf.TensorSpec([2]), tf.TensorSpec([], tf.int32)], autograph=False)
    def add(self, x, times):
        before = self.total + 0

        def turn(i):
            self.total.assign_add(x)
            return (i + 1,)

        tf.while_loop(lambda i: i < times, turn, (0,))
        return {"before": before, "after": self.total + 0}


def check_signatures_share_state(interpreter_class, folder):
    module = Accumulator()
    tf.saved_model.save(module, folder, {"peek": module.peek, "add": module.add})
    interpreter = interpreter_class(model_content=tf.lite.TFLiteConverter.from_saved_model(folder).convert())
    peek, add = map(interpreter.get_signature_runner, ("peek", "add"))
    assert peek()["total"].tolist() == [10, 20]
    results = add(x=np.float32([1, 3]), times=np.array(2, np.int32))
    assert (results["before"].tolist(), results["after"].tolist()) == ([1, 2], [3, 8])
    assert peek()["total"].tolist() == [30, 80]
