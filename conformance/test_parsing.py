"""Composite features, and graphs that parse, against real TensorFlow."""

import pytest
import tensorflow

import thalweg
from tests.io import partitions
from tests.ops.record import Maker, assert_same, constants
from tests.ops.records.parsing import RECORDS

BOTH = (thalweg, tensorflow)
PROGRAMS = [
    (partitions.everywhere, (partitions.EXAMPLES, partitions.SEQUENCES)),
    (partitions.sparse, (partitions.POINTS,)),
]


def described(tf, result):
    def values(x):
        parts = (x.indices, x.values, x.dense_shape) if isinstance(x, tf.SparseTensor) else [x]
        return [y.to_list() if isinstance(y, tf.RaggedTensor) else y.numpy().tolist() for y in parts]

    def splits(x):
        return [level.dtype.name for level in getattr(x, "nested_row_splits", ())]

    return [
        {key: (type(x).__name__, x.shape.as_list(), splits(x), values(x)) for key, x in group.items()}
        for group in result
    ]


@pytest.mark.parametrize(("program", "inputs"), PROGRAMS)
def test_composite_features(program, inputs):
    ours, theirs = (described(tf, program(tf, *map(tf.constant, inputs))) for tf in BOTH)
    assert ours == theirs


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
@pytest.mark.parametrize(("writer", "reader"), [BOTH, BOTH[::-1]], ids=["to", "from"])
def test_graphs_cross(record, writer, reader):
    call = record.samples(Maker("string"))[0]
    with writer.Graph().as_default() as graph:
        inputs = constants(writer, call)
        names = [y.name for y in record.bind(writer, call)(*inputs)]
    with reader.Graph().as_default(), reader.compat.v1.Session() as session:
        reader.import_graph_def(reader.compat.v1.GraphDef.FromString(graph.as_graph_def().SerializeToString()), name="")
        # Fed, so that nothing is folded: a folded DecodeProtoV2 of TensorFlow's gives its defaults from freed memory.
        got = session.run(names, {x.name: array for x, array in zip(inputs, call.arrays)})
    assert_same(list(map(thalweg.constant, got)), record.bind(thalweg, call)(*constants(thalweg, call)), call)
