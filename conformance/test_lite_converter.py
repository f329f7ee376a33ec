"""What Thalweg converts gives the right answers in LiteRT."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import thalweg as tf
from tests.alias.processes import ROOT, python
from tests.lite import conversions
from tests.lite.conversions import CASES, X

# For each kind of conversion: the largest error as a part of the largest output, and the largest size, beside float's.
LIMITS = {"float": (1e-4, 1), "float16": (5e-3, 0.75), "dynamic": (0.03, 0.85), "int8": (0.08, 0.8)}


@pytest.mark.parametrize("batch", [3, None])
@pytest.mark.parametrize("name", CASES)
def test_float(name, batch):
    conversions.check_case(Interpreter, name, batch)


@pytest.mark.parametrize("name", CASES)
def test_int8(name):
    settings = {"optimizations": [tf.lite.Optimize.DEFAULT], "representative_dataset": lambda: [[X]]}
    content = conversions.converter_for(CASES[name], **settings).convert()
    results = Interpreter(model_content=content).get_signature_runner()(x=X)
    for index, expected in enumerate(tf.nest.flatten(CASES[name](tf.constant(X)))):
        expected = expected.numpy().astype(float)
        assert np.median(abs(results[f"output_{index}"] - expected)) <= 0.02 * abs(expected).max(), index


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_integer_inputs_and_outputs(dtype):
    converter = conversions.converter_for(conversions.cnn, representative_dataset=lambda: [[X]])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = dtype
    runner = Interpreter(model_content=converter.convert()).get_signature_runner()
    scale, zero = runner.get_input_details()["x"]["quantization"]
    y = runner(x=np.clip(np.rint(X / scale + zero), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype))["output_0"]
    scale, zero = runner.get_output_details()["output_0"]["quantization"]
    assert y.dtype == dtype
    np.testing.assert_allclose((y.astype(int) - zero) * scale, conversions.cnn(X), atol=0.02)


def test_keras_models(tmp_path):
    python(tmp_path, "-m", "thalweg", "run", ROOT / "tests" / "lite" / "keras_conversions.py")
    for name in ("mobilenet", "lstm", "transformer"):
        with np.load(tmp_path / f"{name}.npz") as file:
            answers = dict(file)
        for mode, (error, size) in LIMITS.items():
            content = (tmp_path / f"{name}.{mode}.tflite").read_bytes()
            runner = Interpreter(model_content=content).get_signature_runner()
            (key,) = runner.get_input_details()
            for batch in (1, 8):
                y, expected = runner(**{key: answers["x"][:batch]})["output_0"], answers["y"][:batch]
                np.testing.assert_allclose(y, expected, atol=error * abs(expected).max(), err_msg=f"{name} {mode}")
            assert len(content) <= size * (tmp_path / f"{name}.float.tflite").stat().st_size, (name, mode)


def test_signatures_share_state(tmp_path):
    conversions.check_signatures_share_state(Interpreter, tmp_path)
