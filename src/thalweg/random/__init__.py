"""Random numbers. Given the same seeds, the streams are TensorFlow's."""

from thalweg.random._candidates import (
    all_candidate_sampler,
    fixed_unigram_candidate_sampler,
    learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler,
    uniform_candidate_sampler,
)
from thalweg.random._distributions import normal, stateless_normal, stateless_uniform, truncated_normal, uniform
from thalweg.random._seeds import set_seed
