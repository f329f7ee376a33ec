"""What the records of tf.nn don't reach: seeded streams over several calls, shards, and ragged ids."""

import numpy as np
import pytest
import tensorflow

import thalweg
from tests.ops.record import Maker, assert_same

make = Maker("float32")
TABLE, INPUTS, LOGITS = make(8, 4), make(3, 4), make(60, 20, 6, low=-4, high=4)
CLASSES = np.array([[0], [7], [3]])


def samplers(tf):
    tf.random.set_seed(3)
    names = "uniform", "log_uniform", "learned_unigram"
    draws = [getattr(tf.random, f"{name}_candidate_sampler") for name in names]
    return [draw(CLASSES + i, 1, 5, unique, 12, seed=9) for draw in draws for unique in (True, False) for i in range(4)]


def sharded_unigrams(tf):
    tf.random.set_seed(3)
    options = {"num_reserved_ids": 1, "num_shards": 2, "shard": 1, "unigrams": [*range(1, 9)], "seed": 2}
    return tf.random.fixed_unigram_candidate_sampler([[1]], 1, 20, False, 4, **options)


def sampled_softmax(tf):
    tf.random.set_seed(4)
    shards, biases = np.array_split(TABLE, 3), np.array_split(TABLE[:, 0], 3)
    return [nn.sampled_softmax_loss(shards, biases, CLASSES, INPUTS, 4, 8, seed=1) for nn in (tf.nn, tf.compat.v1.nn)]


def dropouts(tf):
    def ramp(shape, dtype):
        return tf.constant([0.1, 0.4, 0.6, 0.9], dtype)

    variants = tf.nn.experimental
    return variants.stateless_dropout(TABLE, 0.5, [1, 2], noise_shape=[8, 1]), variants.general_dropout(
        TABLE, 0.5, ramp
    )


def ragged_ids(tf):
    ids, weights = tf.ragged.constant([[1, 2], [], [7]]), tf.ragged.constant([[1.0, 3.0], [], [2.0]])
    return tf.nn.embedding_lookup(TABLE, ids).flat_values, tf.nn.embedding_lookup_sparse(TABLE, ids, weights)


def narrow_beams(tf):
    return [tf.compat.v1.nn.ctc_beam_search_decoder(LOGITS, [60] * 20, width, 2) for width in (2, 5, 30)]


def blocks(tf):
    images = TABLE.reshape(1, 2, 2, 8)
    return tf.nn.depth_to_space(images, 2), tf.nn.space_to_depth(images, 2)


@pytest.mark.parametrize(
    "program", [samplers, sharded_unigrams, sampled_softmax, dropouts, ragged_ids, narrow_beams, blocks]
)
def test_same_results(program):
    got, want = (tf.nest.flatten(program(tf), expand_composites=True) for tf in (thalweg, tensorflow))
    assert_same(got, want, program.__name__)
