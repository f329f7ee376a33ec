import pytest

from tests.tools.programs import ASSERTIONS, PROGRAMS, assertion_outcomes


@pytest.mark.parametrize(("check", "values", "known", "unknown"), ASSERTIONS)
def test_assertions(tf, check, values, known, unknown):
    assert assertion_outcomes(tf, check, values) == (known, known, unknown)


@pytest.mark.parametrize("program", PROGRAMS)
def test_program(tf, program):
    program(tf)


def test_a_tensor_array_passes_through_its_spec(tf):
    function = tf.function(lambda x: x.write(1, 6).stack(), [tf.TensorArraySpec([], tf.int32)])
    assert function(tf.TensorArray(tf.int32, 2).write(0, 5)).numpy().tolist() == [5, 6]
