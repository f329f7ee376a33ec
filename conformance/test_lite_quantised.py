"""Quantised models, as TensorFlow converts them, on our interpreter and on LiteRT's reference kernels."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import interpreter as litert

import thalweg
from thalweg._engine.formats import tflite

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:tensorflow")  # its converter warns about itself
SHAPE = (2, 7, 6, 8)


def weights(*shape):
    """Each output channel has a range of its own."""
    rng = np.random.default_rng(sum(shape))
    return tf.constant(rng.normal(size=shape) * rng.uniform(0.1, 0.3, shape[-1]), tf.float32)


def dense(x, width):
    return tf.reshape(x, (-1, 48)) @ weights(48, width)


LAYERS = {
    "conv": lambda x, y: tf.nn.relu6(tf.nn.conv2d(x, weights(3, 3, 8, 16), 1, "SAME") + weights(16)),
    "strided_conv": lambda x, y: tf.nn.relu(tf.nn.conv2d(x, weights(3, 2, 8, 24), 2, "SAME") + weights(24)),
    "dilated_conv": lambda x, y: tf.nn.conv2d(x, weights(3, 3, 8, 17), 1, "VALID", dilations=2),
    "grouped_conv": lambda x, y: tf.nn.conv2d(x, weights(3, 3, 4, 32), 1, "SAME"),
    "depthwise": lambda x, y: tf.nn.depthwise_conv2d(x, weights(5, 5, 8, 6), [1, 2, 2, 1], "SAME") + weights(48),
    "transposed_conv": lambda x, y: tf.nn.conv2d_transpose(x, weights(3, 3, 16, 8), (2, 14, 12, 16), 2),
    "dense": lambda x, y: tf.nn.relu(dense(x, 32) + weights(32)),
    "dense_without_bias": lambda x, y: dense(x, 27),
    "embedding": lambda x, y: tf.gather(weights(8, 200), tf.argmax(x[0, 0], -1)),
}
OTHERS = {
    "add": lambda x, y: tf.nn.relu(x + y),
    "subtract": lambda x, y: x - y[:, :1],
    "multiply": lambda x, y: x * y,
    "maximum": tf.maximum,
    "squared_difference": tf.math.squared_difference,
    "matmul": lambda x, y: tf.matmul(x, y, transpose_b=True),
    "concatenate": lambda x, y: tf.concat([x, y], 2),
    "less": tf.less,
    "average_pool": lambda x, y: tf.nn.avg_pool2d(x, 3, 2, "SAME"),
    "max_pool": lambda x, y: tf.nn.max_pool2d(x, 3, 2, "SAME"),
    "pad": lambda x, y: tf.pad(x, [(0, 0), (1, 2), (0, 1), (0, 0)]),
    "pad_with_value": lambda x, y: tf.pad(x, [(0, 0), (1, 2), (0, 1), (0, 0)], constant_values=0.5),
    "mirror_pad": lambda x, y: tf.pad(x, [(0, 0), (1, 2), (0, 1), (0, 0)], "REFLECT"),
    "mean": lambda x, y: tf.reduce_mean(x, (1, 2)),
    "sum": lambda x, y: tf.reduce_sum(x, 3),
    "reduce_max": lambda x, y: tf.reduce_max(x, 1),
    "softmax": lambda x, y: tf.nn.softmax(x),
    "log_softmax": lambda x, y: tf.nn.log_softmax(x),
    "logistic": lambda x, y: tf.sigmoid(x),
    "tanh": lambda x, y: tf.tanh(x),
    "exp": lambda x, y: tf.exp(x),
    "abs": lambda x, y: tf.abs(x),
    "gelu": lambda x, y: tf.nn.gelu(x),
    "leaky_relu": lambda x, y: tf.nn.leaky_relu(x),
    "hard_swish": lambda x, y: x * tf.nn.relu6(x + 3) * (1 / 6),
    "bilinear": lambda x, y: tf.image.resize(x, (9, 11)),
    "nearest": lambda x, y: tf.image.resize(x, (9, 11), "nearest"),
    "moves": lambda x, y: tf.stack(tf.split(tf.transpose(x, (0, 2, 1, 3))[:, 1::2], 2, 3)),
    "depth_to_space": lambda x, y: tf.nn.depth_to_space(x, 2),
}
INT16 = ("conv", "depthwise", "dense", "add", "multiply", "max_pool", "average_pool", "pad", "mean", "logistic")
MODES = {"int8": LAYERS | OTHERS, "int16": {name: (LAYERS | OTHERS)[name] for name in INT16}, "dynamic": LAYERS}


def sample(seed):
    rng = np.random.default_rng(seed)
    return {"x": rng.uniform(-1, 3, SHAPE).astype(np.float32), "y": rng.uniform(-2, 1, SHAPE).astype(np.float32)}


def interpreters(content):
    reference = {"experimental_op_resolver_type": litert.OpResolverType.BUILTIN_REF}
    return thalweg.lite.Interpreter(model_content=content), litert.Interpreter(model_content=content, **reference)


@functools.cache
def results(mode):
    """Ours and LiteRT's, by name, for one model with an output for each case."""
    module = tf.Module()
    module.run = tf.function(lambda x, y: {name: case(x, y) for name, case in MODES[mode].items()}, autograph=False)
    concrete = module.run.get_concrete_function(tf.TensorSpec(SHAPE), tf.TensorSpec(SHAPE))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], module)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode != "dynamic":
        converter.representative_dataset = lambda: map(sample, range(3))
    if mode == "int16":
        sixteen = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [sixteen]
    return [interpreter.get_signature_runner()(**sample(5)) for interpreter in interpreters(converter.convert())]


@pytest.mark.parametrize(("mode", "name"), [(mode, name) for mode, cases in MODES.items() for name in cases])
def test_converted_ops(mode, name):
    ours, theirs = (x[name] for x in results(mode))
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    ours, theirs = ours.astype(float), theirs.astype(float)
    span = max(theirs.max(), 0) - min(theirs.min(), 0)
    tolerance = {"int8": 1.5 / 255, "int16": 2e-4, "dynamic": 1e-2}[mode] * span  # about a step
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)
    assert np.abs(ours - theirs).mean() <= tolerance / 4


WINDOW = {"padding": "SAME", "stride_w": 2, "stride_h": 1, "fused_activation_function": "RELU6"}


@pytest.mark.parametrize(
    ("code", "shape", "options", "result"),
    [
        ("CONV_2D", (8, 3, 3, 8), WINDOW, (2, 7, 3, 8)),
        ("DEPTHWISE_CONV_2D", (1, 3, 3, 8), WINDOW | {"depth_multiplier": 1}, (2, 7, 3, 8)),
        ("FULLY_CONNECTED", (8, 48), {}, (14, 8)),
    ],
)
def test_older_uint8_layers(code, shape, options, result):
    def tensor(type, shape, scale, zero_point, data=None):
        return tflite.Tensor("", type, shape, data, tflite.Quantization(np.float32([scale]), np.int64([zero_point])))

    rng = np.random.default_rng(0)
    tensors = [
        tensor("UINT8", SHAPE, 2**-6, 100),
        tensor("UINT8", shape, 2**-8, 140, rng.integers(0, 256, shape, np.uint8)),
        tensor("INT32", (8,), 2**-14, 0, rng.integers(-9999, 9999, 8, np.int32)),
        tensor("UINT8", result, 0.04, 60),
    ]
    subgraph = tflite.Subgraph(tensors, [0], [3], [tflite.Operator(code, [0, 1, 2], [3], options)])
    x, outputs = rng.integers(0, 256, SHAPE, np.uint8), []
    for interpreter in interpreters(tflite.write(tflite.Model([subgraph]))):
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, x)
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(3).astype(int))
    np.testing.assert_allclose(*outputs, rtol=0, atol=1)
