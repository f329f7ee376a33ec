"""What Keras 2 (the package `tf_keras`) and `tensorflow_hub` ask of TensorFlow in private. `paths.py` is the index."""
