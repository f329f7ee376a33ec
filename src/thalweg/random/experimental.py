"""Stateless shuffles, and older names for parts of `tf.random`."""

from thalweg.random._algorithms import Algorithm
from thalweg.random._generator import Generator, create_rng_state, get_global_generator, set_global_generator
from thalweg.random._stateless import (
    fold_in as stateless_fold_in,
    index_shuffle,
    split as stateless_split,
    stateless_shuffle,
)

__all__ = [
    "Algorithm",
    "Generator",
    "create_rng_state",
    "get_global_generator",
    "index_shuffle",
    "set_global_generator",
    "stateless_fold_in",
    "stateless_shuffle",
    "stateless_split",
]
