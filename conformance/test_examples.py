"""The examples run unchanged on both libraries, and with the same seed have the same losses."""

import numpy as np
import pytest

from tests.alias.examples import losses_of


@pytest.mark.parametrize(
    ("names", "tolerance"),
    [
        (["fashion_cnn", "heat_pinn", "text_lstm"], 5e-3),
        (["conv_vae", "dcgan", "recommender", "actor_critic", "gaussian_process"], 1e-3),
    ],
    ids=["classic", "other kinds"],
)
def test_same_losses(names, tolerance, tmp_path_factory):
    theirs = losses_of(names, tmp_path_factory.mktemp("tensorflow"))
    ours = losses_of(names, tmp_path_factory.mktemp("thalweg"), "-m", "thalweg", "run")
    for name in names:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=tolerance, err_msg=name)
