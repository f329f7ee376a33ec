"""Gives the name `tensorflow` to Thalweg, in this process."""

import logging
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
        tensorflow.__name__ = tensorflow.__package__ = "tensorflow"
        tensorflow.__spec__ = finder.existing("tensorflow", lambda: tensorflow, tensorflow.__file__)
        logging.getLogger("thalweg").parent = logging.getLogger("tensorflow")  # programs quieten it by that name
        finder.serve("tensorflow")
        disguises.put_on()
