"""ExtensionTypes, and the two that come with Thalweg: ragged shapes and structured tensors."""

import pickle

import pytest

import thalweg as tf
from tests.extension.cases import BAD, CASES, PEOPLE, function_of, plain
from tests.extension.programs import PROGRAMS
from thalweg._engine.core import spec_names
from thalweg.experimental.extension_type._anonymous import AnonymousExtensionTypeSpec


class Tree(tf.experimental.ExtensionType):
    __name__ = "tests.Tree"
    value: tf.Tensor
    children: "tuple[Tree | Leaf, ...]" = ()


class Leaf(tf.experimental.ExtensionType):
    label: str


@pytest.mark.parametrize("program", PROGRAMS)
def test_programs(program):
    program(tf)


@pytest.mark.parametrize("text", CASES)
def test_traces_agree_with_eager(text):
    function, values = function_of(tf, text)
    specs = [tf.type_spec_from_value(x) for x in values]
    specs[:3] = [x._unbatch()._batch(None) for x in specs[:3]]
    specs[4] = specs[4]._unbatch()._batch(None)
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    assert plain(tf, traced(*values)) == plain(tf, function(*values))


@pytest.mark.parametrize("text", [*BAD, "D([P.from_row_lengths([2, 1])], [4])", "s['age']", "tf.gather(s, [3])"])
def test_bad_calls(text):
    function, values = function_of(tf, text)
    with pytest.raises((TypeError, ValueError, LookupError, tf.errors.InvalidArgumentError)):
        function(*values)


def test_shapes_and_records():
    shape = tf.shape(tf.ragged.constant([[[1, 2]], []], ragged_rank=1))
    assert shape.static_lengths() == [2, (1, 0), 2] and tf.fill(shape, 7).to_list() == [[[7, 7]], []]
    records = [{"x": 1, "y": [{"z": [1.5]}]}, {"x": 2, "y": []}]
    structured = tf.experimental.StructuredTensor.from_pyval(records)
    assert structured.to_pyval() == [x.to_pyval() for x in structured] == records
    people = tf.experimental.StructuredTensor.from_pyval(PEOPLE)
    assert tf.function(lambda x: tf.map_fn(lambda row: row, x))(people).to_pyval() == people.to_pyval()


def test_forward_references_and_pickling():
    tree = Tree(1, [Tree(2), Leaf("x")])
    for value in tree, tf.type_spec_from_value(tree), tf.experimental.StructuredTensor.from_pyval(PEOPLE):
        assert pickle.loads(pickle.dumps(value)) == value
    with pytest.raises(TypeError, match=r"children\[0\]"):
        Tree(1, [2])


def test_static_fields_must_fit_a_signature():
    with pytest.raises(TypeError):
        tf.function(lambda x: x, input_signature=[Leaf.Spec("a")])(Leaf("b"))


def test_a_constructor_can_call_its_base():
    class Named(Tree):
        name: str

        def __init__(self, name):
            super().__init__(0)
            self.name = name

    assert Named("n").children == () and int(Named("n").value) == 0


def test_names():
    assert spec_names.class_named("tests.Tree.Spec") is Tree.Spec and spec_names.name_of(Leaf.Spec) is None
    with pytest.raises(ValueError, match="already belongs"):
        type("Other", (tf.experimental.ExtensionType,), {"__name__": "tests.Tree"})


def test_a_spec_whose_class_is_unknown():
    spec = AnonymousExtensionTypeSpec._deserialize(tf.type_spec_from_value(Tree(1))._serialize())
    value = tf.function(lambda x: x, input_signature=[spec])(spec.from_tensors(iter([tf.constant(5)])))
    assert int(value.value) == 5 and value.children == () and tf.type_spec_from_value(value) == spec


def test_saved_models(tmp_path):
    people = tf.experimental.StructuredTensor.from_pyval(PEOPLE)
    module, values = tf.Module(), [Tree(1, [Tree(2)]), people]
    module.f = tf.function(lambda *args: args, input_signature=list(map(tf.type_spec_from_value, values)))
    tf.saved_model.save(module, tmp_path)
    tree, restored = tf.saved_model.load(tmp_path).f(*values)
    assert tree == values[0] and restored.to_pyval() == people.to_pyval()


def test_printing(capsys):
    tf.print(Tree(1, [Tree(2)]))
    assert capsys.readouterr().err == "Tree(value=1, children=(Tree(value=2, children=()),))\n"
