"""What counts as the same answer."""

import numpy as np

# Room for float32 sums taken in another order through some fifty layers; bfloat16 arithmetic would not pass.
TOLERANCE = 1e-3


def agree(actual, expected):
    """Whether the shapes match and every error is small beside the largest expected value. NaN never agrees."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    return actual.shape == expected.shape and bool(
        np.abs(actual - expected).max() <= TOLERANCE * np.abs(expected).max()
    )


def digest(*tensors):
    """Each tensor's shape and up to a thousand of its elements, which is little enough to pass between processes."""
    parts = []
    for tensor in tensors:
        array = np.asarray(tensor)
        chosen = np.random.default_rng(0).permutation(array.size)[:1000]
        parts += [[size] for size in array.shape] + [array.ravel()[chosen].tolist()]
    return parts


def all_agree(actual, expected):
    """Compares two lists part by part, so that each part is judged on its own scale."""
    return len(actual) == len(expected) and all(map(agree, actual, expected))
