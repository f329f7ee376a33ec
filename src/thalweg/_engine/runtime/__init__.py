"""Runs a primitive graph: interpreted, or as native regions around host operations."""
