"""Ragged tensors against real TensorFlow: values, gradients, static shapes and exception classes."""

import pytest
import tensorflow

import thalweg
from tests.ragged.cases import BAD, CASES, function_of, gradients, plain


@pytest.mark.parametrize("text", CASES)
def test_results(text):
    def outcome(tf):
        function, values = function_of(tf, text)
        results = function(*values)
        shapes = [thalweg.TensorShape(x.shape.as_list()) for x in tf.nest.flatten(results)]
        return plain(tf, results), plain(tf, gradients(tf, function, values)), shapes

    (*ours, our_shapes), (*theirs, their_shapes) = outcome(thalweg), outcome(tensorflow)
    assert ours == theirs
    assert all(map(thalweg.TensorShape.is_subtype_of, our_shapes, their_shapes))


@pytest.mark.parametrize("text", BAD)
def test_exception_classes(text):
    def raised(tf):
        function, values = function_of(tf, text)
        with pytest.raises(Exception) as caught:
            function(*values)
        return caught.type.__name__

    assert raised(thalweg) == raised(tensorflow)
