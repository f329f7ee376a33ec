"""tf.data against real TensorFlow: elements, specs, cardinalities, exception classes, and graphs that cross."""

import pytest
import tensorflow

import thalweg
from tests.data.pipelines import BAD, CASES, build, elements


def described(tf, spec):
    def leaf(x):
        if isinstance(x, tf.data.DatasetSpec):
            return described(tf, x.element_spec)
        dims = None if getattr(x, "shape", None) is None or x.shape.rank is None else x.shape.as_list()
        return type(x).__name__, getattr(getattr(x, "dtype", None), "name", None), dims

    return tf.nest.map_structure(leaf, spec)


@pytest.mark.parametrize("text", CASES)
def test_elements(text):
    def outcome(tf):
        tf.random.set_seed(11)
        dataset = build(tf, text)
        passes = elements(tf, dataset), elements(tf, dataset)
        tf.random.set_seed(None)
        return described(tf, dataset.element_spec), int(dataset.cardinality()), *passes

    assert outcome(thalweg) == outcome(tensorflow)


@pytest.mark.parametrize("text", BAD)
def test_exception_classes(text):
    def raised(tf):
        with pytest.raises(Exception) as caught:
            list(build(tf, text))
        return caught.type.__name__

    assert raised(thalweg) == raised(tensorflow)


def test_long_shuffles():
    def order(tf):
        dataset = tf.data.Dataset.range(10_000).shuffle(3000, seed=2).repeat(2).batch(20_000)
        held = tf.data.Dataset.from_tensor_slices(tf.range(10_000)).shuffle(5000, seed=2).batch(20_000)
        return elements(tf, dataset), elements(tf, held)

    assert order(thalweg) == order(tensorflow)


def graph_of(tf, text):
    """A graph in which `next` gives each element's flat tensors, and their names."""
    with tf.Graph().as_default() as graph:
        iterator = tf.compat.v1.data.make_initializable_iterator(build(tf, text))
        tf.group(iterator.initializer, name="go")
        leaves = [x for x in tf.nest.flatten(iterator.get_next(), expand_composites=True) if x is not None]
    return graph.as_graph_def().SerializeToString(), [x.name for x in leaves]


def run_graph(tf, data, names):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.graph_util.import_graph_def(tf.compat.v1.GraphDef.FromString(data), name="")
        session.run("go")
        found = []
        with pytest.raises(tf.errors.OutOfRangeError):
            while True:
                found.append([x.tolist() if hasattr(x, "tolist") else x for x in session.run(names)])
    return found


@pytest.mark.parametrize("text", [text for text in CASES if not text.endswith(".window(3, 2)")])
@pytest.mark.parametrize("writer", [thalweg, tensorflow], ids=["ours", "theirs"])
def test_graphs_cross(writer, text):
    graph = graph_of(writer, text)
    assert run_graph(thalweg, *graph) == run_graph(tensorflow, *graph)


@pytest.mark.parametrize(("writer", "reader"), [(thalweg, tensorflow), (tensorflow, thalweg)], ids=["ours", "theirs"])
def test_saved_models_with_pipelines_cross(writer, reader, tmp_path):
    tf, model = writer, writer.Module()
    model.scale = tf.Variable(3.0)

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def total(x):
        result = 0.0
        for batch in tf.data.Dataset.from_tensor_slices(x).map(lambda y: y * model.scale).shuffle(2, seed=1).batch(2):
            result += tf.reduce_sum(batch)
        return result

    model.total = total
    tf.saved_model.save(model, str(tmp_path))
    loaded = reader.saved_model.load(str(tmp_path))
    assert float(loaded.total(reader.constant([1.0, 2.0, 4.0]))) == 21


def test_file_caches_cross(tmp_path):
    for index, (writer, reader) in enumerate([(thalweg, tensorflow), (tensorflow, thalweg)]):
        prefix, text = str(tmp_path / f"cache{index}"), "D.from_tensor_slices((rows, words)).repeat(2)"
        written = elements(writer, build(writer, text).cache(prefix))
        assert elements(reader, build(reader, text).take(0).cache(prefix)) == written


def test_options_cross():
    def options(tf):
        made = tf.data.Options()
        made.deterministic, made.autotune.ram_budget, made.threading.private_threadpool_size = False, 7, 3
        made.experimental_distribute.auto_shard_policy = type(made.experimental_distribute.auto_shard_policy).OFF
        made.experimental_optimization.inject_prefetch = made.experimental_warm_start = True
        with tf.Graph().as_default():
            return tf.data.Dataset.range(1).with_options(made)._variant_tensor.op.get_attr("serialized_options")

    message = type(tensorflow.data.Options()._to_proto())
    ours, theirs = (tensorflow.data.Options() for _ in range(2))
    ours._from_proto(message.FromString(options(thalweg)))
    theirs._from_proto(message.FromString(options(tensorflow)))
    assert ours == theirs
