"""Signal processing that a record can't compare with TensorFlow."""

import numpy as np
import pytest
import tensorflow

import thalweg

NOISE = np.random.default_rng(0).normal(size=(2, 3, 400)).astype(np.float32)


@pytest.mark.parametrize("options", [{}, {"window_fn": None, "norm": "ortho"}])
def test_inverse_mdct(options):
    np.testing.assert_allclose(*(tf.signal.inverse_mdct(NOISE, **options) for tf in (thalweg, tensorflow)), atol=1e-5)


def test_tensorflow_runs_an_exported_front_end():
    @thalweg.function(input_signature=[thalweg.TensorSpec([None, 3, None])])
    def features(x):
        bands = abs(thalweg.signal.stft(x, 50, 20)) @ thalweg.signal.linear_to_mel_weight_matrix(8, 33)
        return thalweg.signal.mfccs_from_log_mel_spectrograms(thalweg.math.log(bands))

    concrete = features.get_concrete_function()
    graph_def = tensorflow.compat.v1.GraphDef.FromString(concrete.graph.as_graph_def().SerializeToString())
    with tensorflow.Graph().as_default(), tensorflow.compat.v1.Session() as session:
        tensorflow.import_graph_def(graph_def, name="")
        theirs = session.run(concrete.outputs[0].name, {concrete.inputs[0].name: NOISE})
    np.testing.assert_allclose(features(NOISE), theirs, atol=1e-4)
