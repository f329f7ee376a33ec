"""ExtensionTypes, ragged shapes and structured tensors against real TensorFlow."""

import pytest
import tensorflow
from tensorflow.python.ops.structured import structured_array_ops  # noqa: F401  (`import tensorflow` leaves it out)

import thalweg
from tests.extension.cases import BAD, CASES, EAGER_CASES, function_of, plain
from tests.extension.programs import PROGRAMS


@pytest.mark.parametrize("program", PROGRAMS)
def test_programs_hold_for_tensorflow(program):
    program(tensorflow)


@pytest.mark.parametrize("text", CASES + EAGER_CASES)
def test_results(text):
    def outcome(tf):
        function, values = function_of(tf, text)
        return plain(tf, function(*values))

    assert outcome(thalweg) == outcome(tensorflow)


@pytest.mark.parametrize("text", BAD)
def test_exception_classes(text):
    def raised(tf):
        function, values = function_of(tf, text)
        with pytest.raises(Exception) as caught:
            function(*values)
        return caught.type.__name__

    assert raised(thalweg) == raised(tensorflow)
