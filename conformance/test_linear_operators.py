"""Checks the operators' matrices, hints and kinds of result against real TensorFlow."""

import numpy as np
import pytest
import tensorflow

import thalweg
from tests.linalg.operators import cases, tensors

HINTS = "is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square"


@pytest.mark.parametrize("name", cases(thalweg))
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_operator(name, dtype):
    ours, theirs = (cases(tf)[name](tensors(tf, dtype)) for tf in (thalweg, tensorflow))
    assert ours.name == theirs.name
    for hint in HINTS:
        assert getattr(theirs, hint) in (None, getattr(ours, hint)), hint
    has_determinant = not name.startswith("oblong")
    for method in [
        "to_dense",
        *["determinant", "trace"] * has_determinant,
        *["eigvals"] * bool(theirs.is_self_adjoint),
    ]:
        got, want = getattr(ours, method)(), getattr(theirs, method)()
        assert got.dtype.name == want.dtype.name, method
        np.testing.assert_allclose(got, want, atol=1e-6, err_msg=method)
