"""Turns the user's files into a model's calls, and its results into files."""
