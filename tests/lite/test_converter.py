"""TFLiteConverter: the files that it writes, and what it refuses. Their answers in LiteRT are in conformance/."""

import numpy as np
import pytest

import thalweg as tf
from tests.lite import conversions
from tests.lite.conversions import CASES, X, cnn, converter_for
from thalweg._engine.formats import tflite
from thalweg.lite._conversion.translation import ConverterError

OPTIMISED = {"optimizations": [tf.lite.Optimize.DEFAULT]}
INT8 = {"target_spec": tf.lite.TargetSpec([tf.lite.OpsSet.TFLITE_BUILTINS_INT8])}


def main_graph(function, **settings):
    return tflite.read(converter_for(function, **settings).convert()).subgraphs[0]


@pytest.mark.parametrize("name", CASES)
def test_answers(name):
    conversions.check_case(tf.lite.Interpreter, name, None)


def test_signatures_share_state(tmp_path):
    conversions.check_signatures_share_state(tf.lite.Interpreter, tmp_path)


def test_batch_norm_biases_and_activations_are_fused():
    graph = main_graph(cnn)
    codes = ["CONV_2D", "DEPTHWISE_CONV_2D", "ADD", "MAX_POOL_2D", "RESHAPE", "FULLY_CONNECTED", "SOFTMAX"]
    assert [x.code for x in graph.operators] == codes
    assert [x.options["fused_activation_function"] for x in graph.operators[:3]] == ["RELU6", "NONE", "RELU"]
    x = graph.tensors[graph.inputs[0]]
    assert (x.name, x.shape, x.shape_signature) == ("serving_default_x:0", (1, 6, 6, 4), (-1, 6, 6, 4))


def test_gelu_is_one_op():
    assert [x.code for x in main_graph(tf.nn.gelu).operators] == ["GELU"]


@pytest.mark.parametrize(
    ("settings", "stored", "computed"),
    [
        ({}, "FLOAT32", {"FLOAT32"}),
        (OPTIMISED | {"target_spec": tf.lite.TargetSpec(supported_types=[tf.float16])}, "FLOAT16", {"FLOAT32"}),
        (OPTIMISED, "INT8", {"FLOAT32"}),
        (OPTIMISED | {"representative_dataset": lambda: [{"x": X}]}, "INT8", {"FLOAT32", "INT8"}),
        (
            INT8
            | {"representative_dataset": tf.lite.RepresentativeDataset(lambda: [[X]])}
            | {"inference_input_type": tf.int8, "inference_output_type": tf.int8},
            "INT8",
            {"INT8"},
        ),
    ],
)
def test_types(settings, stored, computed):
    tensors = main_graph(cnn, **settings).tensors
    assert {x.type for x in tensors if x.data is not None and x.data.size > 1024} == {stored}
    assert {x.type for x in tensors if x.data is None} == computed


def test_all_offending_ops_are_listed():
    def function(x):
        tf.math.digamma(x)  # nothing needs this one
        inner = tf.cond(x[0, 0, 0, 0] > 0, lambda: tf.math.lgamma(x), lambda: x)
        return tf.linalg.det(inner[..., :4, :]), tf.strings.as_string(x), tf.cast(x, tf.float64) * 2

    with pytest.raises(ConverterError, match=r"(?s)AsString.*Lgamma.*converter\.py.*Determinant.*Mul.*float64") as e:
        converter_for(function).convert()
    assert "Digamma" not in str(e.value)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        (INT8, ValueError, "needs a representative_dataset"),
        (INT8 | {"representative_dataset": lambda: [[X]]}, ConverterError, "(?s)Cos has no int8.*Sin has no int8"),
        (INT8 | {"representative_dataset": list}, ValueError, "no sample"),
        (INT8 | {"representative_dataset": [[X]]}, ValueError, "must be a function"),
        (INT8 | {"representative_dataset": lambda: [X]}, ValueError, "list or dictionary"),
        (INT8 | {"representative_dataset": lambda: [[X.astype(np.float64)]]}, ValueError, "gives float64"),
        (INT8 | {"representative_dataset": lambda: [[X[0]]]}, ValueError, r"shape \(6, 6, 4\)"),
        ({"inference_input_type": tf.int8}, ValueError, "must be float32"),
        ({"optimizations": [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]}, NotImplementedError, "SPARSITY"),
        ({"_experimental_disable_per_channel": True}, NotImplementedError, "disable_per_channel"),
        ({"shape": None}, ValueError, "rank"),
    ],
)
def test_bad_settings(settings, error, message):
    with pytest.raises(error, match=message):
        converter_for(lambda x: tf.sin(x) + tf.cos(x), **settings).convert()


def test_an_exported_model_has_one_signature(tmp_path):
    module = tf.Module()
    module.serve = tf.function(lambda x: x * 2, input_signature=[tf.TensorSpec(X.shape)])
    tf.saved_model.save(module, tmp_path, dict.fromkeys(["serve", "serving_default"], module.serve))
    converter = tf.lite.TFLiteConverter.from_saved_model(tmp_path)
    vars(converter).update(INT8, representative_dataset=lambda: [[X]])
    assert list(tflite.read(converter.convert()).signatures) == ["serving_default"]


def test_invoke_runs_the_first_signature_by_name(tmp_path):
    module = conversions.Accumulator()
    tf.saved_model.save(module, tmp_path, {"z": module.peek, "a": module.peek})
    assert tflite.read(tf.lite.TFLiteConverter.from_saved_model(tmp_path).convert()).signatures["a"].subgraph == 0


def test_bad_sources(tmp_path):
    module = conversions.Accumulator()
    with pytest.raises(ValueError, match="concrete functions"):
        tf.lite.TFLiteConverter.from_concrete_functions([module.peek])
    with pytest.raises(ValueError, match="Keras model, not a str"):
        tf.lite.TFLiteConverter.from_keras_model("model.keras")
    tf.saved_model.save(module, tmp_path, {"peek": module.peek})
    with pytest.raises(ValueError, match=r"has \['peek'\]"):
        tf.lite.TFLiteConverter.from_saved_model(tmp_path, ["add"])
