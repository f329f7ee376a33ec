"""`tf.test`, with what TensorFlow 1 had besides."""

import functools
import tempfile
from unittest import mock  # noqa: F401

from thalweg.compat._sharing import share

__getattr__, __dir__ = share(__name__, "thalweg.test")
__test__ = False


@functools.cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


def get_temp_dir() -> str:
    """The path of a folder that is removed when the process ends."""
    return _folder().name
