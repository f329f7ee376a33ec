"""Embeddings, candidate samplers, and the losses over both."""

import numpy as np

from tests.ops.record import Call, Record, by_position

WIDE = ("float32", "float64")
PLACES, IDS = [[0, 0], [0, 2], [2, 0], [2, 1], [3, 1]], np.array([1, 4, 0, 1, 3])
CLASSES = np.array([[0, 3], [7, 3], [1, 2]])
SAMPLED = np.array([3, 5, 0]), [[0.5, 0.25]] * 3, [0.25, 0.125, 0.75]


def many_ids(*shape):
    return np.random.default_rng(0).integers(0, 10_000, shape)


def bags(name, samples):
    def call(tf, table, places, ids, weights, shape=(5, 3), **options):
        ids = tf.SparseTensor(places, ids, shape)
        return getattr(tf.nn, name)(table, ids, weights if weights is None else ids.with_values(weights), **options)

    def large(a):
        return Call(a(10_000, 64), np.argwhere(np.ones((1024, 16))), many_ids(2**14), None, (1024, 16))

    return Record(f"nn.{name}", samples, WIDE, function=call, looped=True, large=large)


def sampler(kind, range_max=9, **attrs):
    """Each call starts the stream again, so that all ways of running draw the same classes."""

    def call(tf, classes, **attrs):
        if tf.executing_eagerly():
            tf.random.set_seed(None)
        return by_position(tf, f"{kind}CandidateSampler")(classes, seed=5, seed2=7, **attrs)

    attrs |= {"num_true": 2, "num_sampled": 8} | ({"range_max": range_max} if range_max else {})
    return Record(
        f"{kind}CandidateSampler",
        lambda a: [Call(CLASSES, unique=unique, **attrs) for unique in (True, False)],
        ["int64"],
        bad=lambda a: [Call(classes, unique=True, **attrs) for classes in (CLASSES[:, :1], CLASSES + 50)],
        function=call,
        looped=True,
        large=lambda a: None,
    )


def learned(kind):
    """Its draws depend on all earlier calls. A sample of every class doesn't, once it is sorted."""

    def call(tf, classes, **attrs):
        return tf.sort(by_position(tf, f"{kind}CandidateSampler")(classes, **attrs).sampled_candidates)

    attrs = {"num_true": 2, "num_sampled": 2, "unique": True, "range_max": 2}
    return Record(
        f"{kind}CandidateSampler",
        lambda a: [Call(CLASSES % 2, **attrs)],
        ["int64"],
        bad=lambda a: [Call(CLASSES, **attrs)],
        function=call,
        looped=True,
        large=lambda a: None,
    )


def sampled_loss(name):
    def large(a):
        sampled = np.arange(256) * 7, a(1024, 1, low=0.1), a(256, low=0.1)
        return Call(a(10_000, 128), a(10_000), many_ids(1024, 1), a(1024, 128), 256, 10_000, 1, sampled)

    return Record(
        name,
        lambda a: [Call(a(8, 4), a(8), CLASSES, a(3, 4), 3, 8, 2, SAMPLED, remove) for remove in (True, False)],
        ["float32"],
        looped=True,
        large=large,
    )


RECORDS = [
    Record(
        "nn.embedding_lookup",
        lambda a: [Call(a(5, 17), np.array([[4, 0], [4, 2]])), Call([a(5, 2, 3)], np.array([1, 3, 1]), max_norm=2.5)],
        WIDE,
        bad=lambda a: [Call(a(5, 2), np.array([5]))],
        large=lambda a: Call(a(10_000, 64), many_ids(128, 128)),
    ),
    Record(
        "nn.embedding_lookup",
        lambda a: [Call([a(3, 2), a(3, 2), a(2, 2)], CLASSES, max_norm=1.5)],
        WIDE,
        bad=lambda a: [Call([a(2, 2), a(1, 2)], np.array([3]))],
        looped=True,
        large=lambda a: Call([a(5000, 64), a(5000, 64)], many_ids(128, 128)),
    ),
    bags(
        "embedding_lookup_sparse",
        lambda a: [
            Call(a(5, 3), PLACES, IDS, None),
            Call(a(5, 2, 2), PLACES, IDS, a(5, low=0.5), combiner="sqrtn", max_norm=2),
            Call(a(5, 3), PLACES, IDS, a(5), combiner="sum"),
        ],
    ),
    bags(
        "safe_embedding_lookup_sparse",
        lambda a: [
            Call(a(5, 3), PLACES, IDS - 1, None),
            Call(a(5, 3), [[0, *place] for place in PLACES], IDS, a.of([1, -1, 2, 3, -2]), (2, 4, 3), default_id=2),
        ],
    ),
    sampler("Uniform", 12),
    sampler("LogUniform", 50),
    sampler("FixedUnigram", unigrams=[5, 1, 7, 2, 9, 4, 4, 3], num_reserved_ids=1, distortion=0.75),
    sampler("All", None),
    learned("LearnedUnigram"),
    learned("ThreadUnsafeUnigram"),
    Record(
        "ComputeAccidentalHits",
        lambda a: [Call(CLASSES, SAMPLED[0], num_true=2), Call(CLASSES, np.arange(0), num_true=2)],
        ["int64"],
        bad=lambda a: [Call(CLASSES, SAMPLED[0], num_true=1)],
        looped=True,
        large=lambda a: Call(many_ids(2**16, 1), np.arange(1024), num_true=1),
    ),
    sampled_loss("nn.nce_loss"),
    sampled_loss("nn.sampled_softmax_loss"),
]
