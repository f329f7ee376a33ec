"""`tf.lite.Interpreter` against LiteRT."""

import numpy as np
import pytest
import tensorflow
from ai_edge_litert import interpreter as litert

import thalweg as tf
from tests.lite.cases import CASES
from tests.lite.models import assert_same, run, sparse_model

_ONLY_IN_XNNPACK = ("Convolution2DTransposeBias", "MaxUnpooling2D")


def _reference(content, delegated=False):
    kernels = litert.OpResolverType["AUTO" if delegated else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"]
    return litert.Interpreter(model_content=content, experimental_op_resolver_type=kernels)


@pytest.mark.parametrize("name", CASES)
def test_op(name):
    content, feeds = CASES[name]
    times = 1 if name.startswith("RANDOM") else 2  # later draws follow TensorFlow's stream, not LiteRT's
    expected = run(_reference(content, name.startswith(_ONLY_IN_XNNPACK)), feeds, times)
    assert_same(run(tf.lite.Interpreter(model_content=content), feeds, times), expected)


def _assert_same_details(ours, theirs):
    for found, expected in zip(ours, theirs, strict=True):
        expected["quantization_parameters"].pop("block_size", None)  # tf.lite has none
        np.testing.assert_equal(found, expected)


def test_sparse_weights():
    content, _ = sparse_model()
    ours, theirs = tf.lite.Interpreter(model_content=content), _reference(content)
    assert_same(run(ours, []), run(theirs, []))
    _assert_same_details(ours.get_tensor_details()[:1], theirs.get_tensor_details()[:1])


class _Module(tensorflow.Module):
    def __init__(self):
        self.total = tensorflow.Variable(np.ones(3, np.float32))
        self.weights = np.random.default_rng(0).standard_normal((3, 3)).astype(np.float32)

    @tensorflow.function(input_signature=[tensorflow.TensorSpec([None, 3])])
    def accumulate(self, rows):
        for row in rows:
            if tensorflow.reduce_sum(row) > 0:
                self.total.assign_add(row)
        return {"total": self.total + 0, "positive": tensorflow.boolean_mask(rows, rows[:, 0] > 0) * 2}

    @tensorflow.function(input_signature=[tensorflow.TensorSpec([4, 2, 3])])
    def recur(self, steps):
        return tensorflow.scan(lambda h, x: tensorflow.tanh(h @ self.weights + x + self.total), steps)


def test_a_model_from_tensorflows_converter(tmp_path):
    """It has two signatures that share a variable, a branch in a loop, a TensorList, and shapes that need values."""
    module, random = _Module(), np.random.default_rng(1)
    tensorflow.saved_model.save(module, tmp_path, {"accumulate": module.accumulate, "recur": module.recur})
    content = tensorflow.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert()
    ours, theirs = tf.lite.Interpreter(model_content=content), _reference(content)
    assert ours.get_signature_list() == theirs.get_signature_list()
    _assert_same_details(ours.get_input_details(), theirs.get_input_details())
    for key, name, shape in [
        ("accumulate", "rows", (5, 3)),
        ("recur", "steps", (4, 2, 3)),
        ("accumulate", "rows", (7, 3)),
    ]:
        inputs = {name: random.standard_normal(shape).astype(np.float32)}
        found, expected = (x.get_signature_runner(key)(**inputs) for x in (ours, theirs))
        assert_same([found[output] for output in expected], expected.values())
