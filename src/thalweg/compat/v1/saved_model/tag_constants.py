"""The standard tags of a SavedModel's graphs."""

from thalweg.saved_model._constants import GPU, SERVING, TPU, TRAINING  # noqa: F401
