"""The demo's network keeps its accuracy as an int8 TFLite model. `make test-int8` runs this, and prints the figures."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import thalweg as tf
from examples import mnist

CALIBRATION_SAMPLES = 200


def _int8_model(network, samples):
    function = tf.function(network).get_concrete_function(tf.TensorSpec([None, 28, 28, 1]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], network)
    converter.representative_dataset = lambda: ([x[None]] for x in samples)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


def _logits(interpreter, images):
    runner = interpreter.get_signature_runner()
    scale, zero_point = runner.get_input_details()["x"]["quantization"]
    return runner(x=np.clip(np.rint(images / scale) + zero_point, -128, 127).astype(np.int8))["output_0"]


def test_int8_loses_under_one_point():
    images, labels = mnist.load_digits()
    rng = np.random.default_rng(0)
    test, train = np.split(rng.permutation(len(labels)), [mnist.HELD_OUT])
    network = mnist.trained_network(images[train], labels[train], rng)
    content = _int8_model(network, images[train[:CALIBRATION_SAMPLES]])
    logits = {
        "float": network(images[test]).numpy(),
        "int8 in LiteRT": _logits(Interpreter(model_content=content), images[test]),
        "int8 in Thalweg": _logits(tf.lite.Interpreter(model_content=content), images[test]),
    }
    accuracy = {name: np.mean(x.argmax(1) == labels[test]) for name, x in logits.items()}
    print(*(f"{name}: {x:.1%}" for name, x in accuracy.items()), f"{len(content):,} bytes", sep="; ")
    assert accuracy["float"] >= 0.96
    assert accuracy["float"] - min(accuracy.values()) < 0.01
