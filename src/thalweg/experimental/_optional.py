"""The name that `tf.experimental` shares with `tf.data`."""

from thalweg.data._optional import Optional

__all__ = ["Optional"]
