"""TensorFlow 1's way to print."""

from typing import Any

from thalweg._engine.core import raw
from thalweg._engine.core.tensor import Tensor


def Print(
    input_: Any,
    data: Any,
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Gives `input_`, and writes the message and the first `summarize` elements of each of `data` to standard error."""
    return raw.Print(input_, data, message=message, first_n=first_n, summarize=summarize, name=name)
