"""Modules. Tests that take `tf` also run on TensorFlow, in conformance/."""

import copy

import pytest


@pytest.mark.parametrize(
    ("name", "expected"), [("MyMLP", "my_mlp"), ("HTTPServer", "http_server"), ("Conv2D", "conv2_d"), ("_Net", "__net")]
)
def test_default_names(tf, name, expected):
    assert type(name, (tf.Module,), {})().name == expected


def test_bad_name(tf):
    with pytest.raises(ValueError):
        tf.Module("a b")


def tree(tf):
    root, left, right, leaf = (tf.Module(name) for name in ("root", "left", "right", "leaf"))
    root.a, root.b, left.child, leaf.parent = left, {"k": [right]}, leaf, root
    root.z, root.y = tf.Variable(0, trainable=False), (tf.Variable(1), "other")
    left.v, leaf.v, right.v, right.shared = tf.Variable(2), tf.Variable(3), tf.Variable(4), root.z
    return root


def test_search_order_with_sharing_and_cycles(tf):
    root = tree(tf)
    assert [int(v) for v in root.variables] == [1, 0, 2, 3, 4]
    assert [int(v) for v in root.trainable_variables] == [1, 2, 3, 4]
    assert [int(v) for v in root.non_trainable_variables] == [0]
    assert [module.name for module in root.submodules] == ["left", "right", "leaf"]


def test_flatten_with_paths(tf):
    root = tree(tf)
    del root.a.child.parent
    found = root._flatten(predicate=lambda x: isinstance(x, tf.Variable), with_path=True)
    paths = [path for path, _ in found]
    assert paths == [("y", 0), ("z",), ("a", "v"), ("a", "child", "v"), ("b", "k", 0, "shared"), ("b", "k", 0, "v")]


def test_an_attribute_that_cannot_be_searched(tf):
    module = tf.Module()
    module.table = {object(): 1, object(): 2}
    with pytest.raises(ValueError, match="table"):
        _ = module.variables


def test_name_scopes(tf):
    class Dense(tf.Module):
        @tf.function(input_signature=[tf.TensorSpec([])])
        @tf.Module.with_name_scope
        def __call__(self, x):
            if not self.variables:
                self.w = tf.Variable(2.0, name="w")
            return x * self.w

    with tf.name_scope("outer"):
        layer = Dense()
    assert float(layer(x=3.0)) == 6
    assert (layer.name_scope.name, layer.w.name) == ("outer/dense/", "outer/dense/w:0")


def test_deep_copy(tf):
    root = tf.Module()
    root.child = tf.Module()
    root.child.v = root.v = tf.Variable(1)
    other = copy.deepcopy(root)
    other.v.assign(2)
    assert [int(other.child.v), int(root.v)] == [2, 1]


def test_autograph_reaches_a_scoped_method(tf):
    class Magnitude(tf.Module):
        @tf.Module.with_name_scope
        def __call__(self, x):
            return x if x > 0 else -x

    module = Magnitude()
    assert tf.function(lambda x: module(x))(tf.constant(-2.0)) == 2


def test_modules_of_one_name_are_numbered_only_in_a_graph(tf):
    assert [tf.Module("part").name_scope.name for _ in range(2)] == ["part/", "part/"]
    with tf.Graph().as_default():
        assert [tf.Module("part").name_scope.name for _ in range(2)] == ["part/", "part_1/"]


def test_overriding_variables_leaves_the_other_lists_alone(tf):
    class Secretive(tf.Module):
        variables = ()

    module = Secretive()
    module.kept, module.frozen = tf.Variable(1.0), tf.Variable(2.0, trainable=False)
    assert len(module.trainable_variables) == len(module.non_trainable_variables) == 1
