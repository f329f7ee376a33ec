"""Helpers for ExtensionTypes."""

from thalweg.experimental.extension_type._types import as_dict

__all__ = ["as_dict"]
