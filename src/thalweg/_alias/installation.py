"""Gives the name `tensorflow` to Thalweg, in this process."""

import sys

from thalweg._alias import disguises, finder, tensorflow


def install() -> None:
    """Makes `import tensorflow` give Thalweg, for your code and every library. Call it before they import it."""
    present = sys.modules.setdefault("tensorflow", tensorflow)
    if present is not tensorflow:
        raise ImportError(
            f"Thalweg can't stand in for TensorFlow, which this process has already imported ({present!r}). Call "
            "thalweg.install() before anything imports tensorflow or keras, or start the program with `thalweg run`."
        )
    if tensorflow.__name__ != "tensorflow":
        tensorflow.__name__ = "tensorflow"
        finder.serve("tensorflow")
        disguises.put_on()
