import gc
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import thalweg as tf
from thalweg._engine.formats import schemas

X = np.array([[1, 2], [3, 4]], np.float32)
Y = np.array([[11, 24], [13, 28]], np.float32)


def test_objects(model):
    (gain,), calls = model.weights, model.state["calls"]
    assert (gain.name, gain.trainable, gain.numpy().tolist()) == ("gain:0", True, [1, 2])
    assert (calls.name, calls.trainable, calls.dtype) == ("calls:0", False, tf.int32)
    assert model.tensorflow_version.startswith("2.")
    assert list(model.signatures) == [tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY]
    with pytest.raises(TypeError):
        model.signatures["other"] = None


def test_signature(model):
    serve = model.signatures["serving_default"]
    assert serve.structured_input_signature == ((), {"x": tf.TensorSpec([None, 2], name="x")})
    assert serve.structured_outputs == {"output_0": tf.TensorSpec([None, 2], name="output_0")}
    for result in (serve(x=tf.constant(X)), serve(X), serve(x=X.tolist())):
        assert_array_equal(result["output_0"], Y, strict=True)
    assert [variable.name for variable in serve.trainable_variables] == ["gain:0"]


@pytest.mark.parametrize(
    "kwargs", [{}, {"y": X}, {"x": X, "y": X}, {"x": X[0]}, {"x": "text"}], ids=lambda kwargs: str(list(kwargs))
)
def test_signature_refuses_other_arguments(model, kwargs):
    with pytest.raises(TypeError, match="TensorSpec"):
        model.signatures["serving_default"](**kwargs)


def test_traces_are_chosen_by_their_arguments(model):
    assert_array_equal(model(X), Y)
    assert model.state["calls"].numpy() == 0
    assert_array_equal(model(X, True), Y)
    assert_array_equal(model(count=True, x=X[:1]), Y[:1])
    assert model.state["calls"].numpy() == 2


def test_error_lists_the_traces(model):
    with pytest.raises(ValueError, match="'__call__'") as caught:
        model(X, count="yes")
    assert all(option in str(caught.value) for option in ("'yes')", "True)", "False)", "(None, 2)"))


def test_functions_see_assignments(model):
    model(X)
    model.weights[0].assign([0, 0])
    assert_array_equal(model(X), [[10, 20], [10, 20]])


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "function"])
def test_gradients(model, wrap):
    def gradients(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = model.signatures["serving_default"](x=x)["output_0"]
        return tape.gradient(y, [x, *tape.watched_variables()])

    at_x, at_gain = wrap(gradients)(tf.constant(X))
    assert_array_equal(at_x, [[1, 2], [1, 2]])
    assert_array_equal(at_gain, [4, 6])


def test_get_concrete_function(model):
    assert_array_equal(model.__call__.get_concrete_function(tf.TensorSpec([2, 2]))(X), Y)


def test_a_function_outlives_its_model_and_files(folder):
    serve = tf.saved_model.load(folder).signatures["serving_default"]
    shutil.rmtree(folder)
    gc.collect()
    assert_array_equal(serve(X)["output_0"], Y)


def test_first_calls_from_several_threads(model):
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(model, [X] * 4):
            assert_array_equal(result, Y)


def test_tags(folder):
    for tags in ("serve", ["serve"], {tf.saved_model.SERVING}):
        tf.saved_model.load(folder, tags)
    with pytest.raises(ValueError, match=r"\['gpu', 'serve'\].*\[\['serve'\]\]"):
        tf.saved_model.load(folder, ["serve", "gpu"])


def test_variables_may_be_left_without_values(folder, editing):
    options = tf.saved_model.LoadOptions
    with pytest.raises(TypeError, match="LoadOptions"):
        tf.saved_model.load(folder, options={})
    with editing() as meta_graph:
        meta_graph.object_graph_def.nodes[0].children[0].local_name = "renamed"
    partial = tf.saved_model.load(folder, options=options(allow_partial_checkpoint=True))
    assert partial.state["calls"].numpy() == 0
    shutil.rmtree(folder / "variables")
    for model in (partial, tf.saved_model.load(folder, options=options(experimental_skip_checkpoint=True))):
        for use in (lambda: model(X), model.renamed[0].numpy, lambda: model.renamed[0] + 1):  # noqa: B023
            with pytest.raises(tf.errors.FailedPreconditionError, match="'gain'"):
                use()
        model.renamed[0].assign([1, 2])
        assert_array_equal(model(X), Y)


def test_text_format(folder):
    text = str(schemas.message("SavedModel").FromString((folder / "saved_model.pb").read_bytes()))
    (folder / "saved_model.pb").unlink()
    (folder / "saved_model.pbtxt").write_text(text)
    assert_array_equal(tf.saved_model.load(folder)(X), Y)
    (folder / "saved_model.pbtxt").write_text(text[:999])
    with pytest.raises(tf.errors.DataLossError, match="pbtxt"):
        tf.saved_model.load(folder)


def test_a_loaded_model_is_checkpointed_inside_another(model, folder, tmp_path):
    model.weights[0].assign([5, 6])
    model.head = tf.Variable(7.0)
    path = tf.train.Checkpoint(base=model).save(tmp_path / "tuned")
    again = tf.saved_model.load(folder)
    status = tf.train.Checkpoint(base=again).restore(path)
    again.head = tf.Variable(0.0)
    status.assert_consumed()
    assert_array_equal(again(X), model(X))
    assert again.head.numpy() == 7


def test_loading_while_a_graph_is_built(folder):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        assert_array_equal(session.run(tf.saved_model.load(folder)(X)), Y)


def test_a_resource_that_needs_a_missing_op_fails_only_when_used(folder, editing):
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2]), -1)
    module.find = tf.function(lambda: module.table[1], [])
    module.weight = tf.Variable(3.0)
    tf.saved_model.save(module, folder)
    assert tf.saved_model.load(folder).find() == 2
    with editing() as meta_graph:
        for node in (node for function in meta_graph.graph_def.library.function for node in function.node_def):
            node.op = "Frob" if node.op.startswith(("LookupTableImport", "InitializeTable")) else node.op
    model = tf.saved_model.load(folder)
    assert model.weight.numpy() == 3
    with pytest.raises(tf.errors.UnimplementedError, match="Frob"):
        model.find()


def test_a_model_at_a_url(folder):
    for path in filter(Path.is_file, folder.rglob("*")):
        tf.io.write_file(f"ram://tiny/{path.relative_to(folder).as_posix()}", path.read_bytes())
    assert_array_equal(tf.saved_model.load("ram://tiny")(X), Y)
    tf.io.gfile.rmtree("ram://tiny")
