"""TensorFlow's file formats, as plain messages and arrays."""
