import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

import thalweg as tf
from thalweg._engine.formats import schemas


@pytest.fixture
def folder(tmp_path):
    """A copy of the model that `data/make_model.py` describes."""
    return shutil.copytree(Path(__file__).with_name("data") / "tiny", tmp_path / "tiny")


@pytest.fixture
def model(folder):
    return tf.saved_model.load(folder)


@pytest.fixture
def editing(folder):
    """`with editing() as meta_graph:` changes the model in `folder`."""

    @contextmanager
    def edit():
        path = folder / "saved_model.pb"
        saved = schemas.message("SavedModel").FromString(path.read_bytes())
        yield saved.meta_graphs[0]
        path.write_bytes(saved.SerializeToString())

    return edit
