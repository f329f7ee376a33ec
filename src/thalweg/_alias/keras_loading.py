"""Finds the Keras package that stands behind `tf.keras`."""

import importlib.util
import os
import warnings
from types import ModuleType

from thalweg._alias import finder
from thalweg._alias.installation import install

_CHOOSING = 'Set KERAS_BACKEND=tensorflow, or "backend" in ~/.keras/keras.json, to run it on Thalweg.'


def _require(package: str, advice: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise ModuleNotFoundError(f"tf.keras needs the package {package}{advice}", name=package)


def _keras_3() -> ModuleType:
    _require("keras", ": pip install 'keras>=3.15', or install Thalweg with its extra [keras].")
    install()
    try:
        keras = importlib.import_module("keras")
    except ModuleNotFoundError as error:
        if error.name in ("jax", "torch"):  # Keras explains the absence of its other backends itself
            error.add_note(f"Keras is set to the {error.name} backend. {_CHOOSING}")
        raise
    if not hasattr(keras, "_tf_keras"):
        raise ImportError(f"tf.keras needs Keras 3, not {keras!r}: pip install --upgrade keras")
    if (backend := keras.config.backend()) != "tensorflow":  # TensorFlow allows it, to feed other backends by tf.data
        warnings.warn(f"tf.keras runs on {backend}, the backend that Keras is set to. {_CHOOSING}", stacklevel=1)
    return keras._tf_keras.keras


def _keras_2(api: str) -> ModuleType:
    _require("tf_keras", ", since TF_USE_LEGACY_KERAS is set: pip install --no-deps tf_keras six")
    install()
    return importlib.import_module(f"tf_keras.api._{api}.keras")


def replace_with_keras(name: str, api: str) -> None:
    """Makes the module `name`, which is being imported, be Keras. `api` is "v1" or "v2", which only Keras 2 heeds."""
    is_legacy = os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True")
    finder.replace(name, _keras_2(api) if is_legacy else _keras_3())
