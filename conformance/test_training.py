"""With one seed, Keras has the same initial weights, shuffling, dropout and losses on either library."""

import numpy as np

import thalweg
from tests.keras.test_training import LOSSES, run_cases

CASES = [*LOSSES, "convolution", "recurrence_with_sparse_gradients", "sparse_inputs", "two_replicas"]


def test_seeded_training(tmp_path):
    ours, theirs = (run_cases(tmp_path, library, CASES) for library in ("thalweg", "tensorflow"))
    thalweg.nest.assert_same_structure(ours, theirs)
    for name in CASES:
        np.testing.assert_allclose(*(thalweg.nest.flatten(x[name]) for x in (ours, theirs)), 1e-4, 1e-5, err_msg=name)
