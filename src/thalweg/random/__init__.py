"""Random numbers. Given the same seeds, the streams are TensorFlow's."""

from thalweg.random import experimental
from thalweg.random._algorithms import Algorithm
from thalweg.random._candidates import (
    all_candidate_sampler,
    fixed_unigram_candidate_sampler,
    learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler,
    uniform_candidate_sampler,
)
from thalweg.random._generator import Generator, create_rng_state, get_global_generator, set_global_generator
from thalweg.random._seeds import set_seed
from thalweg.random._stateful import categorical, gamma, normal, poisson, shuffle, truncated_normal, uniform
from thalweg.random._stateless import (
    fold_in,
    split,
    stateless_binomial,
    stateless_categorical,
    stateless_gamma,
    stateless_normal,
    stateless_parameterized_truncated_normal,
    stateless_poisson,
    stateless_truncated_normal,
    stateless_uniform,
)
