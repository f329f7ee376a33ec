"""Each pipeline, run in the other ways that must give the same elements."""

import itertools

import pytest

import thalweg as tf
from tests.data.pipelines import BAD, CASES, build, elements


@pytest.mark.parametrize("text", CASES)
def test_made_in_a_function(text):
    dataset = build(tf, text)
    returned = tf.function(lambda: build(tf, text), autograph=False)()
    assert returned.element_spec == dataset.element_spec
    want = elements(tf, dataset)
    assert elements(tf, returned) == want
    assert int(dataset.cardinality()) in (len(want), tf.data.UNKNOWN_CARDINALITY) or not want


@pytest.mark.parametrize("text", CASES)
def test_resumed_at_each_element(text):
    def iterator():
        return iter(build(tf, text).repeat(2))

    want, original, resumed = elements(tf, iterator()), iterator(), iterator()
    for position in range(len(want) + 1):
        if position % (len(want) // 12 + 1) == 0:
            resumed._restore_from_tensors(original._serialize_to_tensors())
            assert elements(tf, resumed) == want[position:]
        assert elements(tf, itertools.islice(original, 1)) == want[position : position + 1]


@pytest.mark.parametrize("text", [text for text in CASES if "map(" in text or "filter" in text])
def test_without_vectorising(text):
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = options.autotune.enabled = False
    assert elements(tf, build(tf, text).with_options(options)) == elements(tf, build(tf, text))


@pytest.mark.parametrize("text", BAD)
def test_bad_input(text):
    with pytest.raises((ValueError, TypeError, tf.errors.OpError)):
        list(build(tf, text))
