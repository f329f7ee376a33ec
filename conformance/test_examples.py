"""The examples run unchanged on both libraries, and with the same seed have the same losses."""

import numpy as np

from tests.alias.examples import losses_of


def test_same_losses(tmp_path_factory):
    theirs = losses_of(tmp_path_factory.mktemp("tensorflow"))
    ours = losses_of(tmp_path_factory.mktemp("thalweg"), "-m", "thalweg", "run")
    for name, expected in theirs.items():
        np.testing.assert_allclose(ours[name], expected, rtol=5e-3, err_msg=name)
