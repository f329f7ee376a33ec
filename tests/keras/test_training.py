"""Keras trains to TensorFlow's losses. conformance/test_training.py compares more, with TensorFlow itself."""

import json
from pathlib import Path

import pytest

from tests.alias.processes import python
from thalweg import nest

LOSSES = {
    "arrays": [0.724882, 0.757345],
    "dataset_in_several_steps_a_call": [1.404844, 1.525085],
    "generator_run_eagerly": [1.09379, 1.020606],
    "strategy_and_optimiser_options": [1.090536, 1.072684],
}


def run_cases(folder, library, names):
    return json.loads(python(folder, Path(__file__).with_name("training.py"), library, *names).stdout)


def test_seeded_losses(tmp_path):
    for name, result in run_cases(tmp_path, "thalweg", LOSSES).items():
        assert result["history"]["loss"] == pytest.approx(LOSSES[name], rel=1e-5), name


def test_two_replicas_train_as_one_does(tmp_path):
    results = run_cases(tmp_path, "thalweg", ["one_replica", "two_replicas"])
    one, two = map(nest.flatten, results.values())
    assert two == pytest.approx(one, rel=1e-4, abs=1e-5)
