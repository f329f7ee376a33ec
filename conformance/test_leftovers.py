"""Ops that only stored graphs hold, run from a file by both libraries."""

import numpy as np
import pytest
import tensorflow
from google.protobuf import text_format

import thalweg

BOTH = (thalweg, tensorflow)
EARLY_GRAPH = """
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "c" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "v" op: "Square" input: "c" attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "y" op: "BatchNormWithGlobalNormalization" input: ["x", "c", "v", "v", "c"]
           attr { key: "T" value { type: DT_FLOAT } } attr { key: "variance_epsilon" value { f: 0.01 } }
           attr { key: "scale_after_normalization" value { b: %s } } }
    versions { producer: 8 }
"""


@pytest.mark.parametrize("is_scaled", ["true", "false"])
def test_early_graph(is_scaled):
    def run(tf):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(text_format.Parse(EARLY_GRAPH % is_scaled, tf.compat.v1.GraphDef()), name="")
            return session.run("y:0", {"x:0": np.arange(8.0).reshape(1, 2, 2, 2), "c:0": [0.5, -2]})

    np.testing.assert_allclose(*map(run, BOTH), rtol=1e-5)


def test_saved_model_that_batches_its_requests(tmp_path):
    model = tensorflow.Module()
    offset = tensorflow.constant([1.0, 2.0])

    @tensorflow.function(input_signature=[tensorflow.TensorSpec([None, 2])])
    def serve(x):
        return tensorflow.nondifferentiable_batch_function(1, 8, 10)(lambda rows: rows * rows + offset)(x) - 1

    model.serve = serve
    tensorflow.saved_model.save(model, tmp_path)
    np.testing.assert_array_equal(thalweg.saved_model.load(tmp_path).serve([[3.0, 4.0]]), serve([[3.0, 4.0]]))


@pytest.mark.parametrize("summarize", [None, -1, 1, 4, 6])
def test_print(summarize, capfd):
    def printed(tf):
        data = [np.arange(6).reshape(2, 3), np.ones((2, 2, 2), np.float32) / 3, np.arange(5), "a\nb", True, np.ones(0)]
        twice = tf.function(lambda: tf.compat.v1.Print(1, data, "Seen: ", 2, summarize))
        assert [int(twice()) for _ in range(3)] == [1, 1, 1]
        return [line for line in capfd.readouterr().err.splitlines() if line.startswith("Seen")]

    ours, theirs = map(printed, BOTH)
    assert ours == theirs and len(ours) == 2
