"""Importing this defines every raw op: the plain ones, and those that hold functions."""

import thalweg._engine.ops.everything  # noqa: F401
import thalweg._engine.functional.py_function  # noqa: F401
import thalweg._engine.functional.control.gradients  # noqa: F401
