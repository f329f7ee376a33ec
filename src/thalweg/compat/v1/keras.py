"""`tf.compat.v1.keras`. It differs from `tf.keras` only with Keras 2, under TF_USE_LEGACY_KERAS."""

from thalweg._alias.keras_loading import replace_with_keras

replace_with_keras(__name__, "v1")
