"""Strategies for other hardware. None can be made, but Keras tests for their classes in every `fit`."""

from typing import Any

from thalweg._engine.base.errors import UnimplementedError
from thalweg.distribute._strategy import Strategy


class _Unsupported(Strategy):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        message = (
            f"Thalweg doesn't support tf.distribute.{type(self).__name__}. "
            "Use MirroredStrategy, or no strategy: one replica runs on all cores."
        )
        raise UnimplementedError(None, None, message)


class TPUStrategy(_Unsupported):
    """Replicas on TPUs. Not supported."""
