"""Finds the TensorFlow names in source code, without running it, and looks them up in Thalweg."""
