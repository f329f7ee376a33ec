"""The classes through which objects take part in checkpoints and SavedModels."""

from thalweg._engine.core.trackable import (
    AutoTrackable,
    Trackable,
    TrackableDataStructure,
    no_automatic_dependency_tracking,
)

__all__ = ["AutoTrackable", "Trackable", "TrackableDataStructure", "no_automatic_dependency_tracking"]
