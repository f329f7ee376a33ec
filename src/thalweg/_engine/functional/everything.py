"""Importing this defines the raw ops that hold functions or lists, and their gradients."""

from thalweg._engine.functional import py_function
from thalweg._engine.functional.control import gradients

__all__ = ["gradients", "py_function"]
