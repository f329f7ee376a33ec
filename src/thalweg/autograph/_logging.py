"""Ways to see what AutoGraph does."""

from typing import Any

from thalweg._engine.functional.autograph import conversion
from thalweg._top.process import get_logger


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """From level 1, logs each function that is converted, or why it can't be. From level 2, also its new source."""

    def report(headline: str, source: str) -> None:
        text = f"{headline}\n{source}" if level > 1 and source else headline
        get_logger().info("%s", text)
        if alsologtostdout:
            print(text)

    conversion.LISTENERS[:] = [report] if level > 0 else []


def trace(*args: Any) -> None:
    """Prints its arguments while a function is traced, and not when the graph runs."""
    print(*args)
