"""`tf.keras`: the real Keras, on its TensorFlow backend, which `install` makes Thalweg."""

from typing import TYPE_CHECKING

from thalweg._alias.keras_loading import replace_with_keras

if TYPE_CHECKING:  # for editors
    from keras import *  # noqa: F403
    from keras import initializers as initializers, losses as losses, metrics as metrics, optimizers as optimizers

replace_with_keras(__name__, "v2")
