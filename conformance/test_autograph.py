"""Compares converted control flow with real TensorFlow's."""

import numpy as np
import pytest
import tensorflow

import thalweg
from tests.autograph.programs import programs, results

BEYOND_TENSORFLOW = {"return_from_loop", "python_lists_with_zip"}  # it only runs these eagerly


@pytest.mark.parametrize("name", programs(thalweg))
def test_program(name):
    expected = results(tensorflow, name, None if name in BEYOND_TENSORFLOW else [None, 3])
    for ours, theirs in zip(results(thalweg, name, [None, 3]), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6, strict=True)
