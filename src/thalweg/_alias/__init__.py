"""All that exists only so that `import tensorflow` works, for programs and libraries that can't be edited."""

API_LEVEL = "2.22.1"  # the TensorFlow release whose API Thalweg matches
