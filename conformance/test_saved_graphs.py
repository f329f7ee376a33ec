"""Exports in TensorFlow 1's style, which each library writes and each loads: into a Session, and as an object."""

import itertools

import numpy as np
import pytest
import tensorflow

import thalweg
from conformance.test_saved_model import assert_same, compare

X = np.array([[1, -2], [0.5, 3]], np.float32)
SPARSE = [[0, 1], [1, 0]], np.array([2, 3], np.float32), [2, 2]
WRITERS = {
    "reference variables": (tensorflow, False, False),
    "text": (tensorflow, True, True),
    "ours": (thalweg, True, False),
    "our text": (thalweg, True, True),
}


def examples():
    features = ({"x": {"float_list": {"value": row}}} for row in X.tolist())
    return [tensorflow.train.Example(features={"feature": x}).SerializeToString() for x in features]


def export(tf, root, use_resource, as_text):
    """A model as an Estimator would export it, with a second graph for another tag."""
    v1, saving = tf.compat.v1, tf.compat.v1.saved_model
    (root / "words.txt").write_text("low\nhigh\n")
    with tf.Graph().as_default(), v1.Session() as session:
        kernel = v1.Variable([[1.0, 2.0], [3.0, 4.0]], name="kernel", use_resource=use_resource)
        calls = v1.Variable(
            0, trainable=False, collections=["local_variables"], name="calls", use_resource=use_resource
        )
        options = {"partitioner": v1.fixed_size_partitioner(2)} if tf is tensorflow else {}
        rows = v1.get_variable(
            "rows", [3], initializer=v1.random_normal_initializer(), use_resource=use_resource, **options
        )
        path = tf.constant(str(root / "words.txt"), name="words")
        table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(path, tf.int64, -1, tf.string, -2), "?")
        text = v1.placeholder(tf.string, [None])
        x = tf.identity(tf.io.parse_example(text, {"x": tf.io.FixedLenFeature([2], tf.float32)})["x"])
        y = tf.matmul(x, kernel, name="matmul") + tf.convert_to_tensor(rows)[1:]
        sparse = v1.sparse_placeholder(tf.float32, [None, 2])
        outputs = {
            "y": tf.sparse.sparse_dense_matmul(sparse, kernel),
            "same": sparse,
            "calls": v1.assign_add(calls, 1) + 0,
        }
        signatures = {
            "serving_default": saving.predict_signature_def({"x": x}, {"y": y}),
            "classify": saving.classification_signature_def(text, table.lookup(tf.argmax(x, 1)), y),
            "sparse": saving.predict_signature_def({"x": sparse}, outputs),
        }
        assert all(map(saving.is_valid_signature, signatures.values()))
        session.run(v1.global_variables_initializer())
        session.run(v1.assign_add(kernel, X))
        builder, init = saving.Builder(str(root / "model")), tf.group(v1.tables_initializer(), calls.initializer)
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, [path], main_op=init)
    with tf.Graph().as_default():
        doubled = 2 * v1.Variable(X, name="kernel", use_resource=use_resource)
        infos = {"doubled": saving.build_tensor_info(doubled)}
        builder.add_meta_graph(["train", "gpu"], {"other": saving.build_signature_def(None, infos)})
    builder.save(as_text)
    (root / "words.txt").unlink()
    return str(root / "model")


@pytest.fixture(scope="module", params=WRITERS)
def folder(request, tmp_path_factory):
    tf, *options = WRITERS[request.param]
    return export(tf, tmp_path_factory.mktemp("graph"), *options)


def as_object(tf, folder):
    model = tf.saved_model.load(folder, "serve")
    serve, classify, sparse = (model.signatures[key] for key in ("serving_default", "classify", "sparse"))
    parts = dict(zip(("x_indices", "x_values", "x_dense_shape"), SPARSE))
    parts = {key: tf.constant(x, None if key == "x_values" else tf.int64) for key, x in parts.items()}
    found = [serve(tf.constant(X)), classify(inputs=tf.constant(examples())), [sparse(**parts) for _ in range(2)]]
    found += [model.prune("Identity:0", {"product": "matmul:0"})(tf.constant(X)), tf.function(serve)(x=tf.constant(X))]
    found += [model.asset_paths[0].asset_path, tf.saved_model.load(folder, ["gpu", "train"]).signatures["other"]()]
    return tf.nest.flatten(found, expand_composites=True)


def test_fine_tuning(folder):
    """Unlike TensorFlow's, this loader gives reference variables too."""
    model = thalweg.saved_model.load(folder, "serve")
    with thalweg.GradientTape() as tape:
        before = model.signatures["serving_default"](X)["y"]
    kernel = model.variables[0]
    assert [(x.name, x.trainable) for x in model.variables if x.name[0] != "r"] == [
        ("kernel:0", True),
        ("calls:0", False),
    ]
    np.testing.assert_allclose(tape.gradient(before, kernel), X.T @ np.ones((2, 2)))
    kernel.assign_add(X)
    np.testing.assert_allclose(model.signatures["serving_default"](X)["y"], before + X @ X, 1e-5)


def test_as_an_object(folder):
    assert_same(as_object(thalweg, folder), as_object(tensorflow, folder))


def in_session(tf, folder, scope):
    v1, saving = tf.compat.v1, tf.compat.v1.saved_model
    with tf.Graph().as_default(), v1.Session() as session:
        signatures, found = saving.loader.load(session, ["serve"], folder, scope).signature_def, []
        for key, value in {"serving_default": X, "classify": examples(), "sparse": SPARSE}.items():
            feeds, fetches = (
                {name: saving.get_tensor_from_tensor_info(info, import_scope=scope) for name, info in infos.items()}
                for infos in (signatures[key].inputs, signatures[key].outputs)
            )
            found.append(session.run(fetches, dict.fromkeys(feeds.values(), value)))
        return [x.tolist() for x in tf.nest.flatten(found)], [x.name for x in v1.trainable_variables()]


def test_in_a_session(folder):
    assert in_session(thalweg, folder, None) == in_session(tensorflow, folder, None)
    assert in_session(thalweg, folder, "inner")[0] == in_session(tensorflow, folder, None)[0]


def test_wrong_tags(folder):
    for tf, (tags, error) in itertools.product((thalweg, tensorflow), [(None, ValueError), ("gpu", RuntimeError)]):
        with pytest.raises(error, match="tags"):
            tf.saved_model.load(folder, tags)


@pytest.mark.parametrize("writer", [thalweg, tensorflow])
def test_simple_save_with_a_legacy_init_op(tmp_path, writer):
    v1 = writer.compat.v1
    with writer.Graph().as_default(), v1.Session() as session:
        table = writer.lookup.StaticHashTable(writer.lookup.KeyValueTensorInitializer(["a"], [5]), -1)
        words = v1.ragged.placeholder(writer.string, 1, [])
        outputs = {"ids": table.lookup(words)}
        v1.saved_model.simple_save(session, str(tmp_path), {"words": words}, outputs, v1.tables_initializer())
    updater = v1.saved_model.signature_def_utils.MethodNameUpdater(str(tmp_path))
    updater.replace_method_name("serving_default", "other")
    updater.save()

    def use(tf, model):
        parts = {"words_component_0": tf.constant(["a", "b"]), "words_component_1": tf.constant([0, 2], tf.int64)}
        return model.signatures["serving_default"](**parts)["ids"].to_list()

    compare(tmp_path, use)


def test_a_tensorflow_2_export_in_a_session(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    module, lookup = tensorflow.Module(), tensorflow.lookup
    module.table = lookup.StaticHashTable(
        lookup.TextFileInitializer(str(tmp_path / "words.txt"), "string", -2, "int64", -1), -1
    )
    module.shift = tensorflow.Variable(np.int64(10))
    serve = tensorflow.function(
        lambda x: module.table.lookup(x) + module.shift, [tensorflow.TensorSpec([None], "string")]
    )
    tensorflow.saved_model.save(module, tmp_path / "model", serve)
    (tmp_path / "words.txt").unlink()
    with thalweg.Graph().as_default(), thalweg.compat.v1.Session() as session:
        signature = thalweg.compat.v1.saved_model.load(session, ["serve"], tmp_path / "model").signature_def[
            "serving_default"
        ]
        assert session.run(signature.outputs["output_0"].name, {signature.inputs["x"].name: ["b", "c"]}).tolist() == [
            11,
            9,
        ]


def test_a_loaded_graph_is_saved_again(folder, tmp_path):
    model = thalweg.saved_model.load(folder, "serve")
    thalweg.saved_model.save(model, tmp_path, {"classify": model.signatures["classify"]})
    expected = model.signatures["classify"](thalweg.constant(examples()))
    for tf in (thalweg, tensorflow):
        assert_same(expected, tf.saved_model.load(str(tmp_path)).signatures["classify"](inputs=tf.constant(examples())))
