import gc
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import thalweg as tf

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


def test_what_is_unsupported_says_so(folder, editing):
    with pytest.raises(tf.errors.UnimplementedError, match="options"):
        tf.saved_model.load(folder, options=object())
    with editing() as meta_graph:
        meta_graph.ClearField("object_graph_def")
    with pytest.raises(tf.errors.UnimplementedError, match="TensorFlow 1"):
        tf.saved_model.load(folder)


def test_a_resource_is_refused_only_when_used(folder, editing):
    with editing() as meta_graph:
        nodes = meta_graph.object_graph_def.nodes
        index = next(i for i, node in enumerate(nodes) if node.HasField("constant"))
        nodes[index].resource.SetInParent()
        nodes[index].registered_name = "tf.StaticHashTable"
        nodes[0].children.add(node_id=index, local_name="table")
    model = tf.saved_model.load(folder)
    for use in (lambda: model(X), lambda: model.table.lookup):
        with pytest.raises(tf.errors.UnimplementedError, match="HashTable 'table'"):
            use()


def test_assets_stay_inside_the_model(folder, editing):
    with editing() as meta_graph:
        nodes = meta_graph.object_graph_def.nodes
        nodes[0].children.add(node_id=len(nodes), local_name="words")
        nodes.add().asset.SetInParent()
        meta_graph.asset_file_def.add(filename="words.txt")
    assert tf.saved_model.load(folder).words.asset_path.numpy() == bytes(folder / "assets" / "words.txt")
    with editing() as meta_graph:
        meta_graph.asset_file_def[0].filename = "../../words.txt"
    with pytest.raises(ValueError, match="outside the model's folder"):
        tf.saved_model.load(folder)
