"""Random numbers. Given the same seeds, the streams are TensorFlow's."""

from thalweg.random._distributions import normal, stateless_normal, stateless_uniform, truncated_normal, uniform
from thalweg.random._seeds import set_seed
