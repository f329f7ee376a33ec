"""The functions by which a program instructs AutoGraph."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from thalweg._engine.functional.autograph.conversion import unconverted
from thalweg._engine.functional.autograph.loops import LoopOptions
from thalweg._engine.functional.autograph.overloads import OVERLOADS


def do_not_convert(func: Callable[..., Any] | None = None) -> Any:
    """A decorator that keeps AutoGraph from converting a function, and those that it calls."""
    if func is None:
        return do_not_convert
    original = unconverted(func)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:  # this code is Thalweg's, so conversion stops here
        return original(*args, **kwargs)

    return wrapper


def set_loop_options(
    parallel_iterations: int | None = None,
    swap_memory: bool | None = None,
    maximum_iterations: Any = None,
    shape_invariants: Sequence[tuple[Any, Any]] | None = None,
) -> LoopOptions:
    """Sets options for the loop of which it is the first statement, if that loop depends on a tensor.

    Args:
        parallel_iterations: has no effect, as in `tf.while_loop`.
        swap_memory: has no effect.
        maximum_iterations: a limit on the number of turns.
        shape_invariants: pairs of a variable whose shape changes, and a partial shape that it always fits.
    """
    return LoopOptions(maximum_iterations, shape_invariants or ())


def _misplaced(*args: Any, **kwargs: Any) -> None:
    raise ValueError("set_loop_options must be called by that name, as the first statement of a loop's body.")


OVERLOADS[id(set_loop_options)] = _misplaced
