"""The logger and the clock."""

import functools
import logging

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


@functools.cache
def get_logger() -> logging.Logger:
    """The logger of Thalweg's warnings. It writes to standard error, unless logging has been set up already."""
    logger = logging.getLogger("thalweg")
    if not logger.hasHandlers():
        logger.addHandler(handler := logging.StreamHandler())
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
    return logger


def timestamp(name: str | None = None) -> Tensor:
    """The seconds since 1970 at the moment when the op runs, as a float64 scalar."""
    return raw.Timestamp(name=name)
