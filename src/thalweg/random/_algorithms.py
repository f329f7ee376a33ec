"""The algorithms that turn a key and a counter into random bits."""

import enum
from typing import Any

from thalweg._engine.core.tensor import Tensor, static_value
from thalweg._engine.ops import streams


class Algorithm(enum.Enum):
    """AUTO_SELECT picks Philox. A ThreeFry state can be held, but drawing from it raises UnimplementedError."""

    PHILOX = streams.PHILOX
    THREEFRY = streams.THREEFRY
    AUTO_SELECT = streams.AUTO_SELECT


_NUMBERS = {spelling: a.value for a in Algorithm for spelling in (a, a.value, a.name.lower().replace("_", ""))}


def number_of(alg: Any) -> int:
    """The number of an algorithm that is given by name, by number or as an `Algorithm`."""
    if isinstance(alg, str):
        alg = alg.strip().lower().replace("_", "").replace("-", "")
    elif isinstance(alg, Tensor) and (known := static_value(alg)) is not None:
        alg = int(known)
    elif not isinstance(alg, int | Algorithm):
        raise TypeError(f"alg must be a name, a constant integer or a tf.random.Algorithm, not {alg!r}.")
    if alg not in _NUMBERS:
        raise ValueError(f"alg must be 'philox', 'threefry' or 'auto_select', not {alg!r}.")
    return _NUMBERS[alg]
