"""Fingerprints, and the base class for resources that SavedModels can hold."""

from thalweg._engine.core.outside_state import TrackableResource
from thalweg.saved_model._fingerprint import Fingerprint, read_fingerprint
from thalweg.saved_model._save_options import VariablePolicy

__all__ = ["Fingerprint", "TrackableResource", "VariablePolicy", "read_fingerprint"]
