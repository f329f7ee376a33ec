"""SavedModels from TensorFlow that hold more than variables and dense tensors, loaded by both libraries."""

import shutil

import numpy as np
import pytest
import tensorflow
from tensorflow.python.distribute.sharded_variable import ShardedVariable

import thalweg
from conformance.test_saved_model import assert_same, compare, gradients

Spec = tensorflow.TensorSpec
X = np.array([[1, -2, 3], [0.5, 0, -1]], np.float32)


class Masked(tensorflow.experimental.ExtensionType):
    __name__ = "conformance.Masked"
    values: tensorflow.Tensor
    mask: tensorflow.Tensor
    label: str


class Total(tensorflow.saved_model.experimental.TrackableResource):
    def _create_resource(self):
        return tensorflow.raw_ops.VarHandleOp(dtype=tensorflow.float32, shape=[], shared_name="total")

    def _initialize(self):
        tensorflow.raw_ops.AssignVariableOp(resource=self.resource_handle, value=10.0)


class Stateful(tensorflow.Module):
    def __init__(self, vocabulary):
        tf, lookup = tensorflow, tensorflow.lookup
        self.words = lookup.StaticVocabularyTable(
            lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1), 3
        )
        self.seen = lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
        self.dense = lookup.experimental.DenseHashTable(tf.int64, tf.float32, [0.0, 0.0], 0, -1, 8)
        self.seen.insert(["a", "b"], tf.constant([3, 4], tf.int64))
        self.dense.insert(tf.constant([7], tf.int64), [[1.0, 2.0]])
        self.random, self.total, self.other = tf.random.Generator.from_seed(1), Total(), tf.Variable(4.0)
        self.total._initialize()
        self.sharded = ShardedVariable([tf.Variable([[1.0], [2.0]]), tf.Variable([[3.0]])])
        self.cell, self.mean = tf.Variable(np.eye(3, dtype=np.float32) / 2 + 0.1), tf.Variable(0.0, trainable=False)
        self.tuned = [self.cell]
        self.numbers = tf.data.Dataset.range(5).map(lambda x: x * x).batch(2).prefetch(1)
        for value in composites(tf).values():
            self.echo(value)
        self.echo(Masked(X, X > 0, "a"))
        self.add(self.mean, self.mean), self.add(self.mean, self.other)
        for training in (False, True):
            self.__call__.get_concrete_function(Spec([None, 3]), training)

    @tensorflow.function
    def __call__(self, x, training=False):
        state = tensorflow.zeros([3])
        for row in x:
            state = tensorflow.tanh(tensorflow.linalg.matvec(self.cell, state) + row)
            if state[0] > 0.75:
                state *= self.cell[0]
        if training:
            self.mean.assign_add(tensorflow.reduce_mean(x))
        return state - self.mean

    @tensorflow.function(input_signature=[Spec([None], tensorflow.string)])
    def see(self, words):
        before = self.seen.lookup(words)
        self.seen.insert(words, self.words.lookup(words))
        return before, self.seen.size(), self.dense.lookup(tensorflow.constant([7, 8], tensorflow.int64))

    @tensorflow.function(input_signature=[])
    def draw(self):
        handle = self.total.resource_handle
        tensorflow.raw_ops.AssignAddVariableOp(resource=handle, value=1.0)
        return self.random.normal([2]), tensorflow.raw_ops.ReadVariableOp(resource=handle, dtype=tensorflow.float32)

    @tensorflow.function(input_signature=[Spec([None], tensorflow.int32)])
    def embed(self, ids):
        return tensorflow.nn.embedding_lookup(self.sharded, ids)

    @tensorflow.function(input_signature=[])
    def summed(self):
        return self.numbers.reduce(np.int64(0), lambda total, x: total + tensorflow.reduce_sum(x))

    @tensorflow.function(input_signature=[Spec([None], tensorflow.int64)])
    def piped(self, x):
        total = tensorflow.constant(0, tensorflow.int64)
        for item in tensorflow.data.Dataset.from_tensor_slices(x).map(lambda y: y + x[0]).filter(lambda y: y > 2):
            total += item
        return total

    @tensorflow.function
    def echo(self, x):
        return {"same": x, "doubled": tensorflow.nest.map_structure(_doubled, x, expand_composites=True)}

    @tensorflow.function
    def add(self, first, second):
        first.assign_add(1.0)
        return first + second

    @tensorflow.function(input_signature=[tensorflow.RaggedTensorSpec([None, None]), tensorflow.SparseTensorSpec([2])])
    def serve(self, rows, marks):
        return tensorflow.reduce_sum(rows, 1) * tensorflow.sparse.to_dense(marks)


def _doubled(x):
    return x * 2 if x.dtype.is_floating else x


def composites(tf):
    return {
        "sparse": tf.sparse.from_dense(X),
        "ragged": tf.ragged.constant([[[1.0], []], [[2.0, 3.0]]]),
        "slices": tf.IndexedSlices(tf.constant(X), tf.constant([0, 4]), tf.constant([5, 3])),
    }


@pytest.fixture(scope="module")
def stateful(tmp_path_factory):
    root = tmp_path_factory.mktemp("stateful")
    (root / "words.txt").write_text("b\nc\n")
    module = Stateful(str(root / "words.txt"))
    options = tensorflow.saved_model.SaveOptions(function_aliases={"serving": module.serve})
    tensorflow.saved_model.save(module, root / "model", {"serve": module.serve}, options)
    (root / "words.txt").unlink()
    return root / "model"


def flat(tf, value):
    return tf.nest.flatten(value, expand_composites=True)


def fine_tuned(tf, model):
    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(tf.constant(X), training=True) ** 2)
        model.cell.assign_sub(0.1 * tape.gradient(loss, model.tuned)[0])
        return loss

    return [step() for _ in range(3)], model(X), model.mean


def served(tf, model):
    rows, marks = tf.ragged.constant([[1.0, 2.0], [3.0]]), tf.sparse.from_dense([0.0, 2.0])
    names = list(model.signatures["serve"].structured_input_signature[1])
    return model.serve(rows, marks), sorted(names)


USES = {
    "tables": lambda tf, m: [m.see(["a", "c", "z"]), m.see(["a", "c", "z"])],
    "generator and resource": lambda tf, m: [m.draw(), m.draw(), m.other],
    "sharded": lambda tf, m: [m.embed([2, 0]), m.sharded],
    "composites": lambda tf, m: [[type(y["same"]).__name__, flat(tf, y)] for y in map(m.echo, composites(tf).values())],
    "in a function": lambda tf, m: flat(tf, tf.function(m.echo)(composites(tf)["ragged"])),
    "signature": served,
    "captured dataset": lambda tf, m: m.summed(),
    "dataset": lambda tf, m: m.piped([1, 2, 3]),
}


@pytest.mark.parametrize("use", USES)
def test_state(stateful, use):
    compare(stateful, USES[use])


def test_fine_tuning_through_a_loop(stateful):
    """TensorFlow can't differentiate this loop once it is loaded, so the module itself gives the answer."""
    ours, theirs = thalweg.saved_model.load(stateful), Stateful(str(stateful / "assets" / "words.txt"))
    assert_same(gradients(thalweg, ours, X), gradients(tensorflow, theirs, X))
    assert_same(fine_tuned(thalweg, ours), fine_tuned(tensorflow, theirs))


def test_variables_as_arguments(stateful):
    model = thalweg.saved_model.load(stateful)
    found = [model.add(model.mean, model.mean), model.add(model.mean, thalweg.Variable(5.0)), model.mean]
    assert [x.numpy() for x in found] == [6, 9, 4]  # tracing left it at 2


def test_each_load_has_its_own_resources(stateful):
    first, second = (thalweg.saved_model.load(stateful) for _ in range(2))
    assert_same([first.see(["z"]), first.draw()], [second.see(["z"]), second.draw()])


def test_extension_types(stateful):
    class Masked(thalweg.experimental.ExtensionType):
        __name__ = "conformance.Masked"
        values: thalweg.Tensor
        mask: thalweg.Tensor
        label: str

    result = thalweg.saved_model.load(stateful).echo(Masked(X, X > 0, "a"))["doubled"]
    assert result == Masked(2 * X, X > 0, "a")


def test_aliases(stateful):
    options = thalweg.saved_model.LoadOptions(experimental_load_function_aliases=True)
    serve = thalweg.saved_model.load(stateful, options=options).function_aliases["serving"]
    assert serve(thalweg.ragged.constant([[1.0], [2.0]]), thalweg.sparse.from_dense([3.0, 0.0])).numpy().tolist() == [
        3,
        0,
    ]


@pytest.mark.parametrize(("writer", "reader"), [(thalweg, tensorflow), (tensorflow, thalweg)])
def test_checkpoints_of_a_loaded_model(stateful, tmp_path, writer, reader):
    first, second = (tf.saved_model.load(str(stateful)) for tf in (writer, reader))
    first.see(["q"]), first.draw(), first(X, True)
    reader.train.Checkpoint(base=second).read(writer.train.Checkpoint(base=first).write(str(tmp_path / "tuned")))
    ours, theirs = (first, second) if writer is thalweg else (second, first)
    assert_same(*([m.see(["q"]), m.draw()[0], m(X)] for m in (ours, theirs)))


@pytest.mark.parametrize("reader", [thalweg, tensorflow])
def test_saved_again_inside_another_model(stateful, tmp_path, reader):
    outer = thalweg.Module()
    outer.base = base = thalweg.saved_model.load(stateful)
    outer.see = thalweg.function(lambda words: base.see(words)[0] + 1, [thalweg.TensorSpec([None], "string")])
    outer.see(["q"]), base(X, True)
    thalweg.saved_model.save(outer, tmp_path)
    again = reader.saved_model.load(str(tmp_path))
    assert_same(*([m.see(["q", "c"]), m.see(["c"]), m.base(X), m.base.summed()] for m in (outer, again)))


def test_fingerprint(stateful, tmp_path):
    ours, theirs = (tf.saved_model.experimental.read_fingerprint(str(stateful)) for tf in (thalweg, tensorflow))
    assert ours == theirs
    assert ours.singleprint() == theirs.singleprint()
    folder, model = shutil.copytree(stateful, tmp_path / "model"), tensorflow.saved_model.load(str(stateful))
    model.mean.assign(3.0)
    tensorflow.train.Checkpoint(model).write(str(folder / "variables" / "variables"))
    assert thalweg.saved_model.load(folder).mean.numpy() == 3
