"""Teaches the ordinary functions about ragged tensors. It is imported when the first one is made."""
