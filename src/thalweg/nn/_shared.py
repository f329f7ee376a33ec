"""The names that `tf.nn` shares with other namespaces."""

from thalweg._top.rearranging import space_to_batch
from thalweg.math import approx_max_k, approx_min_k, in_top_k, l2_normalize, sigmoid, tanh, top_k, zero_fraction
from thalweg.random import all_candidate_sampler, fixed_unigram_candidate_sampler, learned_unigram_candidate_sampler

__all__ = [
    "all_candidate_sampler",
    "approx_max_k",
    "approx_min_k",
    "fixed_unigram_candidate_sampler",
    "in_top_k",
    "l2_normalize",
    "learned_unigram_candidate_sampler",
    "sigmoid",
    "space_to_batch",
    "tanh",
    "top_k",
    "zero_fraction",
]
