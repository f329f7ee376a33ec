import json
from typing import NamedTuple

import numpy as np
import pytest

import thalweg as tf
from tests.cli.models import WEIGHTS, save
from thalweg._cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def thalweg(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        try:
            status = main(list(map(str, words)))
        except SystemExit as exit:
            status = exit.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def report(thalweg):
    def run(*words):
        status, out, err = thalweg(*words, "--json")
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def predict(report):
    return lambda *words: report("predict", *words)["outputs"]


@pytest.fixture
def refusal(thalweg):
    """The one line with which a command fails."""

    def run(*words):
        status, out, err = thalweg(*words)
        [line] = [x for x in err.splitlines() if not x.startswith("Note: ")]
        assert (status, out) == (1, "")
        return line

    return run


@pytest.fixture(scope="session")
def vectors(tmp_path_factory):
    """Gives back its rows of three floats."""
    return save(tmp_path_factory.mktemp("vectors"), lambda x: {"y": x}, x=tf.TensorSpec([None, 3]))


@pytest.fixture(scope="session")
def formats(tmp_path_factory):
    """A folder with `y = x @ WEIGHTS` in every format."""
    folder, v1 = tmp_path_factory.mktemp("formats"), tf.compat.v1
    weights = tf.Variable(WEIGHTS)
    save(folder / "saved", lambda x: {"y": x @ weights}, weights, x=tf.TensorSpec([None, 3]))
    (folder / "lite.bin").write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved")).convert())
    tf.train.Checkpoint(weights=weights).save(str(folder / "objects" / "ckpt"))
    with tf.Graph().as_default(), v1.Session() as session:
        x, scale = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder_with_default(1.0, [], "scale")
        y = tf.identity(x @ v1.get_variable("w", initializer=WEIGHTS) * scale, "y")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(folder / "v1" / "model.ckpt"))
        builder, signature = v1.saved_model.Builder(str(folder / "tagged")), v1.saved_model.predict_signature_def
        builder.add_meta_graph_and_variables(session, ["train"], {"twice": signature({"x": x}, {"y": 2 * y})})
        builder.add_meta_graph(["serve"], {"predict": signature({"x": x}, {"y": y})})
        builder.save()
        frozen = v1.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    (folder / "frozen").write_bytes(frozen.SerializeToString())
    (folder / "text.pb").write_text(str(frozen))
    np.save(folder / "x.npy", np.eye(3, dtype=np.float32))
    return folder
