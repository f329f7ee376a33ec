"""Compares vectorized_map and Jacobians with real TensorFlow's."""

import functools

import pytest
import tensorflow

import thalweg
from tests.ops.record import assert_same
from tests.vectorise import programs

BOTH = (thalweg, tensorflow)
# TensorFlow fails on these: a branch index out of range, and the gradient of a loop whose length varies by element.
COMPARED = [x for x in programs.ELEMENTWISE if x not in (programs.own_case, programs.own_loop_gradient)]


@pytest.mark.parametrize("program", COMPARED, ids=lambda program: program.__name__)
def test_vectorized_map(program):
    results = (tf.vectorized_map(functools.partial(program, tf), tf.constant(programs.BATCH)) for tf in BOTH)
    assert_same(*map(thalweg.nest.flatten, results), program, 20)


def test_jacobians():
    results = (programs.jacobians(tf, tf.constant(programs.BATCH)) for tf in BOTH)
    assert_same(*map(thalweg.nest.flatten, results), "jacobians")
