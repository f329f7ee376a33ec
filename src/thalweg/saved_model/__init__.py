"""Loads models in TensorFlow's SavedModel format."""

from thalweg.saved_model._files import DEFAULT_SERVING_SIGNATURE_DEF_KEY, SERVING, TRAINING, contains_saved_model
from thalweg.saved_model._load import load
from thalweg.saved_model._objects import Asset
