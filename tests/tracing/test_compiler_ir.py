"""StableHLO text: its interface and refusals. conformance/test_stablehlo.py runs it."""

import pytest

import thalweg as tf


def test_sizes_come_from_the_arguments_and_variables_follow_them():
    weight = tf.Variable(tf.ones([3, 4]))
    function = tf.function(lambda x: x @ weight, input_signature=[tf.TensorSpec([None, 3])])
    text = function.experimental_get_compiler_ir(tf.ones([2, 3]))(stage="stablehlo")
    assert "@main(%v0: tensor<2x3xf32>, %v1: tensor<3x4xf32>) -> (tensor<2x4xf32>)" in text
    with pytest.raises(ValueError, match=r"x has shape \(None, 3\)"):
        tf.mlir.experimental.convert_function(function.get_concrete_function())


def test_other_stages_and_pipelines_are_named():
    function = tf.function(lambda x: x + 1)
    with pytest.raises(ValueError, match="'optimized_hlo'"):
        function.experimental_get_compiler_ir(tf.TensorSpec([2]))(stage="optimized_hlo")
    with pytest.raises(tf.errors.UnimplementedError, match="canonicalize"):
        tf.mlir.experimental.convert_function(function.get_concrete_function(tf.TensorSpec([2])), "canonicalize")


def test_all_offending_ops_in_a_branch_are_listed():
    function = tf.function(lambda x: tf.cond(x[0] > 0, lambda: tf.gather(tf.unique(x)[0], tf.where(x > 0)), lambda: x))
    with pytest.raises(ValueError, match=r"(?s)Unique at .*Where at "):
        function.experimental_get_compiler_ir(tf.ones([3]))(stage="stablehlo")


def test_all_offending_ops_are_listed():
    @tf.function
    def function(x):
        tf.print(x)
        noisy = x + tf.random.uniform([3])
        return tf.unique(noisy)[0], tf.where(x > 0), tf.math.special.bessel_j0(x)

    with pytest.raises(ValueError, match="can't be written as StableHLO") as caught:
        function.experimental_get_compiler_ir(tf.ones([3]))(stage="stablehlo")
    for name in ("PrintV2", "RandomUniform", "Unique", "Where", "BesselJ0"):
        assert f"{name} at " in str(caught.value)
