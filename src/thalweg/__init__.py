"""TensorFlow 2, rebuilt in Python."""
