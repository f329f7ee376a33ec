"""Looking for a TPU. Programs that run anywhere try that first, and go on without one after a ValueError."""

from typing import Any, NoReturn

from thalweg._listing import listing

__dir__ = listing(__name__)


class TPUClusterResolver:
    """Never finds a TPU."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.connect()

    @staticmethod
    def connect(*args: Any, **kwargs: Any) -> NoReturn:
        """Raises ValueError, as TensorFlow does on a machine that has none."""
        raise ValueError("There is no TPU to connect to: Thalweg doesn't support them.")
