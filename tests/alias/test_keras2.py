"""The hooks of Keras 2, without Keras 2. `make test-libraries` runs the real one."""

import inspect
import pkgutil
import weakref

import numpy as np
import pytest

import thalweg as tf
from tests.alias.processes import run_code
from thalweg._alias import finder
from thalweg._alias.keras2 import absent, decorators, helpers, nests, paths, symbols, tracking


def test_nests_stop_at_the_shallow_leaves():
    deep = {"b": [1, 2], "a": (3, {"c": 4})}
    assert nests.flatten_up_to({"a": (0, 0), "b": 0}, deep) == [3, {"c": 4}, [1, 2]]
    assert nests.map_structure_up_to({"a": 0, "b": 0}, len, deep) == {"a": 2, "b": 2}
    assert nests.list_to_tuple([deep]) == ({"b": (1, 2), "a": (3, {"c": 4})},)
    assert nests.get_traverse_shallow_structure(lambda x: type(x) is not tuple, deep) == {"a": False, "b": [True, True]}
    assert nests.flatten_up_to([0], ([1],), check_types=False) == [[1]]
    for shallow, error in ([0], TypeError), ({"a": 0, "z": 0}, ValueError), ({"a": 0, "b": [[0], 0]}, TypeError):
        with pytest.raises(error):
            nests.flatten_up_to(shallow, deep)


def test_a_decorator_can_change_the_parameters():
    spec = inspect.getfullargspec(lambda self, x, *, training=False: None)
    wrapper = decorators.make_decorator(lambda x: x, lambda *args, **kwargs: kwargs, decorator_argspec=spec)
    outer = decorators.make_decorator(wrapper, lambda *args, **kwargs: None)
    assert decorators.getfullargspec(outer) == spec
    assert str(inspect.signature(outer)) == "(x, *, training=False)"


def test_names_in_files_reach_only_public_functions():
    assert symbols.get_canonical_name_for_symbol(tf.reduce_sum) == "math.reduce_sum"
    assert all(symbols.get_symbol_from_name(name) is function for function, name in symbols.functions().items())
    assert symbols.get_symbol_from_name("compat.v1.shape") is tf.compat.v1.shape
    for name in "io.write_file", "math.__loader__", "_engine.core", "__operators__.tf", "keras.nothing", "nothing":
        assert symbols.get_symbol_from_name(name) is None


def test_a_layer_sees_what_its_containers_hold_now():
    layer, inner, loose = tf.Module(), tf.Module(), tf.Variable(2.0, trainable=False)
    inner.kernel = tf.Variable(1.0)
    for _ in range(2):
        vars(layer)["items"] = tracking.sticky_attribute_assignment(layer, "items", [])
    layer.items += [loose, {"inner": inner}]
    (contents,) = layer._self_tracked_trackables
    assert [float(x) for x in contents.variables] == [1, 2]
    assert tracking.sticky_attribute_assignment(layer, "items", tracking.NoDependency([inner])) == [inner]
    assert not layer._self_tracked_trackables
    assert layer._lookup_dependency("items") is None


def test_weights_broadcast_only_at_the_same_rank():
    np.testing.assert_array_equal(helpers.broadcast_weights([[1], [2]], tf.zeros([2, 2])), [[1, 1], [2, 2]])
    for weights in [1, 2], [[1, 2, 3]]:
        with pytest.raises(ValueError, match="don't broadcast"):
            helpers.broadcast_weights(weights, tf.zeros([2, 2]))


def test_absent_classes_name_themselves():
    with pytest.raises(tf.errors.UnimplementedError, match="ShardedVariable"):
        absent.ShardedVariable([])


def test_an_assignment_has_an_op():
    x = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        square = (assigned := tf.compat.v1.assign(x, 3.0)) ** 2
    assert (assigned.op, float(tape.gradient(square, x))) == (None, 6)

    @tf.function
    def step():
        assert not hasattr(x, "op")
        assert x.assign_add(1.0).op.type == "AssignAddVariableOp"

    step()
    assert float(x) == float(assigned) == 4


def test_a_checkpoint_takes_a_weak_root(tmp_path):
    root = tf.Module()
    root.items = [tf.Variable(1.0)]
    path = tf.train.Checkpoint(weakref.ref(root)).write(tmp_path / "weights")
    assert tf.train.load_variable(path, "items/0/.ATTRIBUTES/VARIABLE_VALUE") == 1
    assert root._lookup_dependency("items")._lookup_dependency("0") is root.items[0]


def test_version_1_matrices():
    np.testing.assert_array_equal(tf.compat.v1.initializers.identity(2.0)([2, 3]), 2 * np.eye(2, 3))
    rows = tf.compat.v1.orthogonal_initializer(seed=1)([2, 5]).numpy()
    np.testing.assert_allclose(rows @ rows.T, np.eye(2), atol=1e-6)


def test_ops_on_symbolic_inputs_reach_the_dispatchers(tmp_path):
    run_code(
        tmp_path,
        """
        import thalweg
        thalweg.install()
        import tensorflow as tf
        from tensorflow.python.util.tf_export import get_canonical_name_for_symbol as name_of

        class Symbol:
            is_tensor_like, dtype = True, tf.float32
            __rsub__, __getitem__ = tf.Tensor.__rsub__, tf.Tensor.__getitem__

        class Recorder(tf.__internal__.dispatch.GlobalOpDispatcher):
            def handle(self, op, args, kwargs):
                return name_of(op), [type(x).__name__ for x in args], kwargs

        Recorder().register()
        x = Symbol()
        assert 1 - x == ("math.subtract", ["EagerTensor", "Symbol"], {})
        assert x[0] == ("__operators__.getitem", ["Symbol", "int"], {})
        assert tf.reduce_sum(x, keepdims=True) == ("math.reduce_sum", ["Symbol"], {"keepdims": True})
        assert tf.concat([x, x], 0)[0] == "concat"
        assert tf.is_tensor(x) is True
        assert (tf.ragged.constant([[1], [2, 3]])[1] + 1)._numpy().tolist() == [3, 4]

        # A library's own loop over a tensor is converted, if its function is traced directly.
        with open("loop.py", "w") as file:
            file.write("def total(x):\\n  s = 0\\n  for item in x:\\n    s += item\\n  return s\\n")
        exec(compile(open("loop.py").read(), "loop.py", "exec"), library := {"__name__": "tf_keras.loop"})
        assert tf.function(library["total"], [tf.TensorSpec([None], tf.int32)])([1, 2]) == 3
        """,
    )


def test_every_name_in_the_tables_exists():
    for lines in [*paths.PATHS.values(), *paths.ADDITIONS.values()]:
        for source in finder.sources(lines)[0].values():
            if not source.startswith(finder.ROOT):  # those are served only under the alias
                pkgutil.resolve_name(source)
