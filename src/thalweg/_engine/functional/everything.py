"""Importing this defines every raw op: the plain ones, and those that hold functions."""

import thalweg._engine.ops.everything  # noqa: F401
