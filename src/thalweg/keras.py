"""`tf.keras`: the real Keras, on its TensorFlow backend, which `install` makes Thalweg."""

import importlib.util
import sys

from thalweg._alias import finder
from thalweg._alias.installation import install

if importlib.util.find_spec("keras") is None:
    raise ModuleNotFoundError("tf.keras needs the Keras package: pip install 'thalweg[keras]'", name="keras")
install()
finder.serve(__name__)
sys.modules[__name__] = importlib.import_module("keras._tf_keras.keras")
