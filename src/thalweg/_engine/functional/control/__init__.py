"""Branches and loops: the raw ops, their gradients, and the functions that build them from Python callables."""
