"""Input signatures, concrete functions and composite values."""

import sys

import numpy as np
import pytest

import thalweg


def test_input_signature_converts_what_fits(tf):
    f = tf.function(lambda x, n=2: x * n, input_signature=[tf.TensorSpec([None])])
    for x in [1, 2], np.array([1.0, 2]), np.array([1, 2]), tf.Variable([1.0, 2]), tf.constant([1.0, 2]):
        for result in f(x), f(x=x), f(x, 2), f(n=2, x=x):
            assert result.dtype == tf.float32 and result.numpy().tolist() == [2, 4]
    assert f.experimental_get_tracing_count() == 1
    assert f.input_signature == (tf.TensorSpec([None]),)


@pytest.mark.parametrize("warm", [False, True])
def test_input_signature_refuses_what_does_not_fit(tf, warm):
    f = tf.function(lambda x, n=2: x * n, input_signature=[tf.TensorSpec([None, 1])])
    good = tf.ones([1, 1])
    if warm:
        f(good)
    for args in (), (1.0,), (None,), (tf.ones([2, 2]),), (tf.ones([1, 1], tf.int32),), (good, 3), (good, 2, 2):
        with pytest.raises(TypeError):
            f(*args)
    with pytest.raises(TypeError):
        f(good, other=1)


def test_input_signature_of_nests_methods_and_varargs(tf):
    scalar = tf.TensorSpec([], tf.int32)

    class Model:
        @tf.function(input_signature=[{"b": scalar, "a": [scalar, scalar]}, scalar])
        def f(self, nested, y):
            return nested["a"][0] - nested["a"][1] + 10 * nested["b"] + 100 * y

    model = Model()
    for _ in range(2):
        assert int(model.f({"a": [5, np.int32(2)], "b": tf.constant(1)}, 2)) == 213
        assert int(model.f(y=2, nested={"b": 1, "a": [5, 2]})) == 213
        assert int(tf.function(lambda *xs: xs[0] - xs[1], input_signature=[scalar, scalar])(5, 2)) == 3
    with pytest.raises(TypeError):
        model.f({"a": [1, 2]}, 2)


def test_input_signature_with_a_tensor_default(tf):
    default = tf.constant(10.0)
    f = tf.function(lambda x, y=default: x - y, input_signature=[tf.TensorSpec([])])
    assert [float(f(1.0)), float(f(2.0))] == [-9, -8]


def test_bad_input_signatures(tf):
    spec = tf.TensorSpec([])
    for function, signature in [
        (lambda x, y: x, [spec]),
        (lambda x: x, [spec, spec]),
        (lambda x, *, k: x, [spec]),
        (lambda x: x, {"x": spec}),
        (lambda x: x, [3]),
        (lambda x: x, spec),
    ]:
        with pytest.raises(TypeError):
            tf.function(function, input_signature=signature)


def test_a_mismatch_names_its_place():
    f = thalweg.function(lambda batch: 0, input_signature=[{"a": [thalweg.TensorSpec([2])]}])
    with pytest.raises(TypeError, match=r"batch\['a'\]\[0\] must be like .*\(2,\).*but is .*\(3,\)"):
        f({"a": [np.ones(3)]})


def test_get_concrete_function_checks_arguments_against_the_input_signature(tf):
    f = tf.function(lambda x: x, input_signature=[tf.TensorSpec([None])])
    assert f.get_concrete_function() is f.get_concrete_function(tf.TensorSpec([3]))
    with pytest.raises(TypeError):
        f.get_concrete_function(tf.TensorSpec([3, 3]))


def test_concrete_function_describes_itself(tf):
    v, frozen = tf.Variable(1.0), tf.Variable(1.0, trainable=False)
    f = tf.function(lambda x, n, y: {"a": x * v * frozen, "b": None, "c": [y, n]})
    concrete = f.get_concrete_function(tf.TensorSpec([None]), 3, tf.TensorSpec([], tf.bool, "flag"))
    specs = tf.TensorSpec([None], name="x"), 3, tf.TensorSpec([], tf.bool, "flag")
    assert concrete.structured_input_signature == (specs, {})
    assert [x.name for x in concrete.inputs[:2]] == ["x:0", "flag:0"] and len(concrete.inputs) == 4
    assert [x.name for x in concrete.outputs] == ["Identity:0", "Identity_1:0", "Identity_2:0"]
    assert concrete.output_dtypes == {"a": tf.float32, "b": None, "c": [tf.bool, tf.int32]}
    assert tf.nest.map_structure(lambda shape: shape.rank, concrete.output_shapes) == {"a": 1, "b": None, "c": [0, 0]}
    assert {x.ref() for x in concrete.variables} == {v.ref(), frozen.ref()}
    assert [x.ref() for x in concrete.trainable_variables] == [v.ref()]
    lines = concrete.pretty_printed_signature().splitlines()
    assert [line for line in lines if line[0] != " "] == ["Input Parameters:", "Output Type:", "Captures:"]
    assert lines[1].startswith("  x") and "shape=(None,)" in lines[1]
    assert "\n" not in concrete.pretty_printed_signature(verbose=False)


def test_calling_a_concrete_function(tf):
    f = tf.function(lambda x, n, y: x * n - y)
    concrete, x, y = (
        f.get_concrete_function(tf.TensorSpec([]), 3, tf.TensorSpec([])),
        tf.constant(2.0),
        tf.constant(1.0),
    )
    for result in concrete(x, 3, y), concrete(x, y=y), concrete(y=y, x=x), concrete(x, y), concrete(2.0, 3, 1.0):
        assert float(result) == 5
    for args in (x,), (x, 4, y), (x, 3, "s"):
        with pytest.raises(TypeError):
            concrete(*args)


def test_calling_a_concrete_function_with_flat_tensors(tf):
    f = tf.function(lambda pair: pair["a"] - pair["b"])
    concrete = f.get_concrete_function({"a": tf.TensorSpec([], name="first"), "b": tf.TensorSpec([], name="second")})
    a, b = tf.constant(5.0), tf.constant(2.0)
    assert float(concrete({"a": a, "b": b})) == float(concrete(a, b)) == float(concrete(second=b, first=a)) == 3


def test_a_concrete_function_is_tied_to_its_variable_arguments():
    v = thalweg.Variable(1.0)
    concrete = thalweg.function(lambda v: v + 1).get_concrete_function(v)
    assert float(concrete(v)) == 2
    with pytest.raises(TypeError, match="as when the function was traced"):
        concrete(thalweg.Variable(1.0))


def test_indexed_slices_as_arguments_and_results(tf):
    def double(rows):
        return tf.IndexedSlices(rows.values * 2, rows.indices, rows.dense_shape)

    spec = tf.IndexedSlicesSpec([None, 1], tf.float32, tf.int32, tf.int32)
    for f in tf.function(double), tf.function(double, input_signature=[spec]):
        for _ in range(2):
            result = f(tf.IndexedSlices(tf.constant([[3.0]]), tf.constant([1]), tf.constant([2, 1])))
            assert tf.convert_to_tensor(result).numpy().tolist() == [[0], [6]]
        assert f.experimental_get_tracing_count() == 1
    with pytest.raises(TypeError):
        f(tf.ones([2, 1]))


class Quantity:
    def __init__(self, parts, unit):
        self.parts, self.unit = parts, unit

    def __tf_flatten__(self):
        return self.unit, (self.parts,)

    @classmethod
    def __tf_unflatten__(cls, unit, components):
        return cls(components[0], unit)


def test_any_composite_works():
    f = thalweg.function(lambda q: [Quantity({"sum": thalweg.reduce_sum(q.parts["x"])}, q.unit)], reduce_retracing=True)
    for size, unit, traces in (1, "m", 1), (1, "m", 1), (2, "m", 2), (3, "m", 2), (3, "s", 3):
        (result,) = f(Quantity({"x": np.ones(size), "absent": None}, unit))
        assert (float(result.parts["sum"]), result.unit, f.experimental_get_tracing_count()) == (size, unit, traces)
    concrete = f.get_concrete_function(thalweg.type_spec_from_value(Quantity({"x": thalweg.ones([2])}, "m")))
    assert float(concrete(Quantity({"x": thalweg.ones([2])}, "m"))[0].parts["sum"]) == 2
    assert "QuantitySpec('m'" in str(concrete)
    with pytest.raises(TypeError):
        concrete(Quantity({"x": thalweg.ones([2])}, "s"))
    with pytest.raises(TypeError, match="hashable"):
        f(Quantity({"x": thalweg.ones([2])}, ["m"]))


def test_a_tensor_array_as_argument_and_result():
    f = thalweg.function(lambda array, x: array.write(1, x))
    for x in 1.0, 2.0:
        array = thalweg.TensorArray(thalweg.float32, 2).write(0, 5.0)
        assert f(array, thalweg.constant(x)).stack().numpy().tolist() == [5, x]
    assert f.experimental_get_tracing_count() == 1


@pytest.mark.skipif(sys.version_info < (3, 14), reason="Annotations are evaluated at once.")
def test_annotations_may_name_what_is_not_defined():
    class Chain(thalweg.experimental.ExtensionType):
        value: thalweg.Tensor
        rest: Chain | None = None  # noqa: F821

    @thalweg.function
    def second(chain: OnlyForTypeCheckers):  # noqa: F821
        return chain.rest.value

    assert second(Chain(1, Chain(2))) == 2
