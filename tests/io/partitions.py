"""RaggedFeatures and SparseFeatures in each place where they can be, for Thalweg or TensorFlow."""

from tests.io.messages import example, sequence

VALUES = [[1, 2, 3, 4, 5, 6], [], [7, 8]]
ROWS = [[[1, 2], [], [3, 4, 5, 6]], [], [[], [7, 8]]]
PARTITIONS = {
    "RowSplits": [[0, 2, 2, 6], [0], [0, 0, 2]],
    "RowLengths": [[2, 0, 4], [], [0, 2]],
    "RowStarts": [[0, 2, 2], [], [0, 0]],
    "RowLimits": [[2, 2, 6], [], [0, 2]],
    "ValueRowIds": [[0, 0, 2, 2, 2, 2], [], [1, 1]],
}
COLUMNS = {"v": VALUES, **PARTITIONS, "outer": [[1, 2], [], [2]], "pairs": [[2, 1], [], [1]]}
EXAMPLES = [example(**{key: column[i] for key, column in COLUMNS.items()}) for i in range(3)]
SEQUENCES = [sequence(**{key: column[part] for key, column in COLUMNS.items()}) for part in (slice(2), slice(2, 3))]


def features(tf, splits="int32"):
    ragged = tf.io.RaggedFeature
    chains = {name: [getattr(ragged, name)(name)] for name in PARTITIONS}
    chains |= {
        "nested": [ragged.RowLengths("outer"), ragged.RowSplits("RowSplits")],
        "uniform": [ragged.UniformRowLength(2)],
        "uniform inside": [ragged.RowLengths("pairs"), ragged.UniformRowLength(2)],
        "uniform outside": [ragged.UniformRowLength(1), ragged.RowLimits("RowLimits")],
        "flat": [],
    }
    return {f"by {name}": ragged(tf.int64, "v", chain, splits, validate=True) for name, chain in chains.items()}


def everywhere(tf, examples, sequences):
    """The features of a batch of Examples, of one, of a batch of SequenceExamples, and of one."""
    return [
        tf.io.parse_example(examples, features(tf)),
        tf.io.parse_single_example(examples[0], features(tf, "int64")),
        tf.io.parse_sequence_example(sequences, None, features(tf, "int64"))[1],
        tf.io.parse_single_sequence_example(sequences[0], None, features(tf))[1],
    ]


def sparse(tf, records):
    wanted = {
        "row": tf.io.SparseFeature("i", "x", tf.float32, 10),
        "grid": tf.io.SparseFeature(["j", "i"], "x", tf.float32, [3, 10]),
    }
    return [tf.io.parse_example(records, wanted), tf.io.parse_single_example(records[0], wanted)]


POINTS = [example(i=[7, 2], j=[0, 1], x=[0.5, 1.5]), example(), example(i=[9], j=[2], x=[2.5])]
