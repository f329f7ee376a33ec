"""Compares the raw ops whose records TensorFlow can't run as they are: in a graph, under XLA, or through another op."""

import numpy as np
import pytest
import tensorflow

import thalweg
from tests.ops.record import all_records, assert_same, by_position, constants
from thalweg._engine.core import registry

RECORDS = all_records() + all_records(session=True)
COMPARED = {record.name for record in RECORDS if not record.differs}
OTHERS = [record for record in RECORDS if record.name in registry.homes() and record.name not in COMPARED]
raw = tensorflow.raw_ops


def in_old_graph(record, call):
    """Thalweg writes the graph, under a version at which no op had been retired."""
    with thalweg.Graph().as_default() as graph:
        names = [y.name for y in record.bind(thalweg, call)(*constants(thalweg, call))]
    graph_def = tensorflow.compat.v1.GraphDef.FromString(graph.as_graph_def().SerializeToString())
    graph_def.versions.producer, graph_def.versions.min_consumer = 1, 0
    with tensorflow.Graph().as_default(), tensorflow.compat.v1.Session() as session:
        return session.run(tensorflow.import_graph_def(graph_def, return_elements=names))


def with_our_signs(record, call):
    """The first row holds eigenvalues. Beneath each is its vector, whose sign is arbitrary."""
    (theirs,), (ours,) = in_old_graph(record, call), record.bind(thalweg, call)(*constants(thalweg, call))
    theirs[..., 1:, :] *= np.sign((theirs * ours.numpy())[..., 1:, :].sum(-2, keepdims=True))
    return [theirs]


def under_xla(record, call):
    run = tensorflow.function(record.bind(tensorflow, call), jit_compile=True, autograph=False)
    return run(*constants(tensorflow, call))


def through(function):
    """Gives the call's arguments to `function(name, ...)` instead."""

    def run(record, call):
        args, kwargs = call.filled(constants(tensorflow, call))
        return tensorflow.nest.flatten(function(record.name, *args, **kwargs))

    return run


def on_copies(record, call):
    return record.bind(tensorflow, call)(*[tensorflow.constant(x.copy()) for x in call.arrays])


def on_reference_variable(record, call):
    with tensorflow.Graph().as_default(), tensorflow.compat.v1.Session() as session:
        variable = tensorflow.compat.v1.Variable(call.arrays[0], use_resource=False)
        session.run(variable.initializer)
        return [session.run(raw.RefIdentity(input=variable))]


def with_sizes(name, *inputs, **attrs):
    """The first version of a convolution's gradient takes the shape of an operand in place of that operand."""
    inputs, index = list(inputs), int("Filter" in name)
    inputs[index] = inputs[index].shape
    return by_position(tensorflow, name.removesuffix("V2"))(*inputs, **attrs)


def as_gradient_of_tile(name, grad, multiples):
    x = tensorflow.zeros(np.floor_divide(grad.shape, multiples), grad.dtype)
    with tensorflow.GradientTape() as tape:
        tape.watch(x)
        y = tensorflow.tile(x, multiples)
    return tape.gradient(y, x, grad)


def with_blank_last(name, inputs, places, labels, frames):
    loss, gradient = by_position(tensorflow, "CTCLoss")(tensorflow.roll(inputs, -1, 2), places, labels - 1, frames)
    return loss, tensorflow.roll(gradient, 1, 2)


def on_last_two_axes(name, x, lengths, axes, **attrs):
    x = tensorflow.constant(np.moveaxis(x, axes, (-2, -1)))
    kept = [lengths[0], lengths[1] // 2 + 1 if name == "IRFFTND" else lengths[1]]
    x = x[..., : kept[0], : kept[1]]
    x = tensorflow.pad(x, [[0, 0], *([0, size - found] for size, found in zip(kept, x.shape[1:]))])
    y = by_position(tensorflow, name.replace("ND", "2D"))(x, *[lengths] * ("R" in name), **attrs)
    return np.moveaxis(y, (-2, -1), axes)


def without_argmax(record, call):
    """Runs the record's own function, with the op that finds the maxima again."""

    def substitute(*, input, grad, argmax, include_batch_in_index=False, **attrs):
        pooled = raw.MaxPool(input=input, **attrs)
        return raw.MaxPoolGradGrad(orig_input=input, orig_output=pooled, grad=grad, **attrs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raw, record.name, substitute)
        return record.bind(tensorflow, call)(*constants(tensorflow, call))


WAYS = {
    name: way
    for way, names in {
        in_old_graph: "AccumulateNV2 BatchNormWithGlobalNormalization MatrixExponential ParallelConcat "
        "QuantizeAndDequantize",
        with_our_signs: "SelfAdjointEig",
        through(lambda name, x, k: tensorflow.math.top_k(x, k)): "TopK",
        through(as_gradient_of_tile): "TileGrad",
        under_xla: "ApproxTopK SegmentMaxV2 SegmentMinV2 SegmentProdV2 SegmentSumV2",
        on_copies: "InplaceAdd InplaceSub InplaceUpdate",
        on_reference_variable: "RefIdentity",
        through(with_sizes): "Conv2DBackpropFilterV2 Conv2DBackpropInputV2",
        through(with_blank_last): "CTCLossV2",
        through(on_last_two_axes): "FFTND IFFTND IRFFTND RFFTND",
        without_argmax: "MaxPoolGradGradWithArgmax",
    }.items()
    for name in names.split()
}


@pytest.mark.parametrize("record", OTHERS, ids=lambda record: record.name)
def test_values(record):
    assert record.name in WAYS, "Give the op a record with no `differs`, or a way here."
    for dtype in record.dtypes:
        for call in record.calls(dtype):
            want = list(map(tensorflow.convert_to_tensor, WAYS[record.name](record, call)))
            assert_same(record.bind(thalweg, call)(*constants(thalweg, call)), want, call, record.slack)
