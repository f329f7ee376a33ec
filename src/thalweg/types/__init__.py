"""Types for annotations and for `isinstance`."""

from thalweg.types import experimental
