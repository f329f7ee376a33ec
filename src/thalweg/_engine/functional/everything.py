"""Importing this defines every raw op: the plain ones, and those that hold functions."""

from thalweg._engine.functional import py_function
from thalweg._engine.functional.control import gradients
from thalweg._engine.ops import everything

__all__ = ["everything", "gradients", "py_function"]
