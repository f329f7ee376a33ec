"""NumPy's sampling functions, over the global stream of `tf.random`."""

from thalweg.experimental.numpy._random import poisson, rand, randint, randn, random, seed, standard_normal, uniform

__all__ = ["poisson", "rand", "randint", "randn", "random", "seed", "standard_normal", "uniform"]
