"""Shares out a large call of NumPy or SciPy, which would use one core."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from thalweg._engine.base import settings
from thalweg._engine.base.arrays import Array
from thalweg._engine.primitives.graph import QUIET
from thalweg._engine.routines.routine import threads


def in_pieces(function: Callable[..., Any], operands: Sequence[Array], pieces: int) -> Any:
    """Calls a function that lets go of the GIL on pieces of the operands' first axis, and joins its array or arrays.

    Scalars go to every piece. The function must treat the items along that axis alike, and each by itself.
    """
    is_ending = not threading.main_thread().is_alive()  # Python then starts no more executors
    if pieces < 2 or threads() < 2 or settings.THREAD.alone or is_ending:
        return function(*operands)
    chunks = zip(*(np.array_split(x, pieces) if x.ndim else [x] * pieces for x in operands))
    with ThreadPoolExecutor(threads()) as pool:
        found = list(pool.map(lambda chunk: QUIET.copy().run(function, *chunk), chunks))
    return tuple(map(np.concatenate, zip(*found))) if isinstance(found[0], tuple) else np.concatenate(found)
