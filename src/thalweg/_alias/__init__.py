"""All that exists only so that `import tensorflow` works, for programs and libraries that can't be edited."""

import os

API_LEVEL = "2.22.1"  # the TensorFlow release whose API Thalweg matches
STAND_IN_FOLDER = os.path.join(os.path.dirname(__file__), "stand_in")  # it goes on the path, so it holds one file
