import itertools
import os
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.formats import schemas

X = np.ones((3, 2), np.float32)
GRAPH, INDEX, DATA = "saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"


def test_missing_folder(folder):
    assert tf.saved_model.contains_saved_model(folder)
    shutil.rmtree(folder)
    assert not tf.saved_model.contains_saved_model(folder)
    with pytest.raises(OSError, match="tiny: it is not a folder"):
        tf.saved_model.load(folder)


@pytest.mark.parametrize("name", [GRAPH, INDEX, DATA])
def test_missing_file(folder, name):
    (folder / name).unlink()
    with pytest.raises(FileNotFoundError, match=(folder / name).name):
        tf.saved_model.load(folder)


@pytest.mark.parametrize(
    ("name", "error"), [(GRAPH, OSError), (INDEX, tf.errors.DataLossError), (DATA, tf.errors.DataLossError)]
)
def test_truncated_file(folder, name, error):
    data = (folder / name).read_bytes()
    for size in (0, 2, *random.Random(0).sample(range(len(data)), 30)):
        (folder / name).write_bytes(data[:size])
        with pytest.raises(error, match=(folder / name).name):
            tf.saved_model.load(folder)


def garble(data, rng):
    damaged = bytearray(data)
    damaged[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    return damaged


def test_garbled_values(folder):
    data, rng = (folder / DATA).read_bytes(), random.Random(0)
    for _ in range(50):
        (folder / DATA).write_bytes(garble(data, rng))
        with pytest.raises(tf.errors.DataLossError, match=(folder / DATA).name):
            tf.saved_model.load(folder)


@pytest.mark.parametrize("seed", range(4))
def test_garbled_graph(folder, seed):
    """The graph has no checksum, so damage may pass unseen or rename things. Any other error must name the model."""
    data, rng = (folder / GRAPH).read_bytes(), random.Random(seed)
    for _ in range(250):
        (folder / GRAPH).write_bytes(garble(data, rng))
        try:
            model = tf.saved_model.load(folder)
            for function in filter(callable, [model, *dict(getattr(model, "signatures", {})).values()]):
                function(X)
        except TypeError:
            pass  # the call no longer fits the function's signature
        except (OSError, ValueError, tf.errors.OpError) as error:
            assert str(folder) in str(error)


def test_checkpoint_of_another_model(folder, editing):
    with editing() as meta_graph:
        gain = next(node.variable for node in meta_graph.object_graph_def.nodes if node.variable.name == "gain")
        gain.shape.dim[0].size = 3
    with pytest.raises(tf.errors.DataLossError, match=r"gain:0, of shape \(3,\).* is \(2,\)"):
        tf.saved_model.load(folder)
    with editing() as meta_graph:
        meta_graph.object_graph_def.nodes[0].children[0].local_name = "renamed"
    with pytest.raises(tf.errors.DataLossError, match="no value for the variable 'gain:0'"):
        tf.saved_model.load(folder)


def test_fine_tuned_variables_under_a_stale_fingerprint(folder, model):
    (folder / "fingerprint.pb").write_bytes(schemas.message("FingerprintDef")(checkpoint_hash=1).SerializeToString())
    before = model(X).numpy()
    for weight in model.weights:
        weight.assign(weight * 2)
    tf.train.Checkpoint(model).write(folder / "variables/variables")
    assert tf.saved_model.load(folder)(X).numpy().tolist() == model(X).numpy().tolist() != before.tolist()


def test_loading_needs_no_compiler(folder):
    (folder / "fingerprint.pb").write_bytes(schemas.message("FingerprintDef")(checkpoint_hash=1).SerializeToString())
    program = "import sys, thalweg; thalweg.saved_model.load(sys.argv[1]); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program, folder], text=True).split()
    assert not {"llvmlite", "fsspec", "cramjam", "json"} & set(imported)


@pytest.mark.parametrize("seems_damaged", [False, True])
def test_a_save_during_a_load(folder, model, seems_damaged):
    good, moments = (folder / DATA).read_bytes(), itertools.count()

    def saving(make, **arguments):
        if (moment := next(moments)) < last:
            os.utime(folder / GRAPH, (moment, moment))
        (folder / DATA).write_bytes(b"" if seems_damaged and moment < last else good)
        return make(**arguments)

    with tf.variable_creator_scope(saving):
        last = len(model.weights) * 2
        assert tf.saved_model.load(folder)(X).numpy().tolist() == model(X).numpy().tolist()
        last = float("inf")
        with pytest.raises(tf.errors.AbortedError, match="Load it again"):
            tf.saved_model.load(folder)


def test_reference_to_no_object(folder, editing):
    with editing() as meta_graph:
        meta_graph.object_graph_def.nodes[0].children.add(node_id=-1, local_name="ghost")
    with pytest.raises(ValueError, match=f"object -1 in .*{GRAPH}"):
        tf.saved_model.load(folder)


def test_errors_name_the_node_the_model_and_the_caller(folder, editing):
    with editing() as meta_graph:
        for function in meta_graph.object_graph_def.concrete_functions.values():
            for argument in function.canonicalized_input_signature.tuple_value.values[0].tuple_value.values[:1]:
                argument.tensor_spec_value.shape.dim[1].size = -1
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"node 'mul' .*{GRAPH}, called at .*test_damage.py"):
        tf.saved_model.load(folder)(np.ones((1, 3), np.float32))
