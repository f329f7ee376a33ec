"""Runs on real TensorFlow those tests of tf.function, variables, modules and specs that take `tf` as a fixture."""

import importlib
import inspect

import pytest
import tensorflow

TWINS = [
    *(f"tracing.test_{name}" for name in ("function", "signatures", "lifting", "print", "py_function")),
    *(f"core.test_{name}" for name in ("variable", "module", "spec")),
]


@pytest.fixture
def tf():
    return tensorflow


for module in TWINS:
    for name, test in vars(importlib.import_module(f"tests.{module}")).items():
        if name.startswith("test_") and "tf" in inspect.signature(test).parameters:
            globals()[f"test_{module.partition('.test_')[2]}__{name.removeprefix('test_')}"] = test
