"""Importing this registers the rules of all TFLite ops."""

from thalweg._engine.lite import (  # noqa: F401
    arrays,
    control,
    detection,
    elementwise,
    layers,
    mediapipe,
    quantised,
    recurrent,
)
