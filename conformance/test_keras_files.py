"""What Keras saves on Thalweg works on TensorFlow, and the other way round."""

import numpy as np
import pytest
import tensorflow

from tests.alias.processes import ROOT, python

pytestmark = pytest.mark.filterwarnings("ignore")
PROGRAM = ROOT / "tests" / "alias" / "keras_files.py"
MODELS = "cnn", "lstm", "attention", "text"


def test_files_cross_both_ways(tmp_path):
    python(tmp_path, "-m", "thalweg", "run", PROGRAM, "write=ours")
    python(tmp_path, PROGRAM, "read=ours", "write=theirs")
    python(tmp_path, "-m", "thalweg", "run", PROGRAM, "read=theirs")
    for name in MODELS:
        ours, theirs = (tmp_path / side / name for side in ("ours", "theirs"))
        assert checkpoint_keys(ours) == checkpoint_keys(theirs)
        for export in filter(lambda x: x.exists(), (ours / "export", ours / "saved")):
            check_served(export, np.load(ours / "answers.npz"))


def checkpoint_keys(folder):
    return [key for key, _ in tensorflow.train.list_variables(str(folder / "checkpoint"))]


def check_served(export, answers):
    """A server runs the default signature in a Session, without Keras, on batches of any size."""
    with tensorflow.Graph().as_default(), tensorflow.compat.v1.Session() as session:
        signature = tensorflow.compat.v1.saved_model.load(session, ["serve"], str(export)).signature_def
        (x,), y = signature["serving_default"].inputs.values(), signature["serving_default"].outputs["output_0"]
        served = session.run(y.name, {x.name: answers["x"][:3]})
    np.testing.assert_allclose(served, answers["y"][:3], rtol=1e-4, atol=1e-5)
