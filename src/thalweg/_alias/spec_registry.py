"""The names of spec classes, by which Keras writes them in JSON: TensorFlow's own, and those that users register."""

import thalweg as tf
from thalweg._engine.core import spec_names

_BUILT_IN = ("TensorSpec", "SparseTensorSpec", "RaggedTensorSpec", "TensorArraySpec")


def get_name(cls: type) -> str:
    """The name of a spec class."""
    is_built_in = cls.__name__ in _BUILT_IN and cls is getattr(tf, cls.__name__)
    if (name := f"tf.{cls.__name__}" if is_built_in else spec_names.name_of(cls)) is None:
        raise ValueError(f"The spec class {cls.__qualname__} has no registered name.")
    return name


def lookup(name: str) -> type:
    """The spec class with this name."""
    package, _, own = name.partition(".")
    if (cls := getattr(tf, own) if package == "tf" and own in _BUILT_IN else spec_names.class_named(name)) is None:
        raise ValueError(f"No spec class is registered as {name!r}.")
    return cls
