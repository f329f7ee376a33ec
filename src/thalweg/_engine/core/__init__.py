"""Tensors, variables, graphs, the raw-op registry and dispatch."""
