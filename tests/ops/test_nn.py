"""What the records don't reach: definitions checked directly, changing sizes and second derivatives."""

import collections
import itertools

import numpy as np
import pytest

import thalweg as tf
from tests.ops.record import Maker, assert_same, by_position, gradient_of, weights_for
from tests.ops.records.sequences import sequence_inputs

make = Maker("float64")


def correlate(x, filters, stride, dilation, pads):
    """A grouped convolution, one tap and one group at a time."""
    x = np.pad(x, pads)
    *taps, width, _ = filters.shape
    height, breadth = (size - (count - 1) * dilation for size, count in zip(x.shape[1:3], taps))
    groups = list(zip(np.split(x, x.shape[3] // width, 3), np.split(filters, x.shape[3] // width, 3)))
    total = sum(
        np.concatenate(
            [part[:, i * dilation :, j * dilation :][:, :height, :breadth] @ w[i, j] for part, w in groups], 3
        )
        for i, j in np.ndindex(*taps)
    )
    return total[:, ::stride, ::stride]


@pytest.mark.parametrize("width", [4, 2, 1])
def test_convolution_and_its_adjoints(width):
    pads = [[0, 0], [3, 0], [1, 2], [0, 0]]
    for stride, dilation, taps in itertools.product((1, 2, 3), (1, 2), (1, 2, 3)):
        arrays = make(2, 7, 6, 4), make(taps, 2, width, 8)
        x, filters = map(tf.constant, arrays)
        with tf.GradientTape() as tape:
            tape.watch([x, filters])
            y = tf.nn.conv2d(x, filters, stride, pads, dilations=dilation)
        np.testing.assert_allclose(y, correlate(*arrays, stride, dilation, pads), atol=1e-12)
        weights, dx, dw = make(*y.shape), make(*x.shape), make(*filters.shape)
        to_x, to_filters = tape.gradient(y, [x, filters], tf.constant(weights))
        for gradient, change, operands in ((to_x, dx, (dx, arrays[1])), (to_filters, dw, (arrays[0], dw))):
            want = np.vdot(weights, correlate(*operands, stride, dilation, pads))
            assert np.vdot(gradient, change) == pytest.approx(want)


def test_convolution_with_several_batch_axes():
    x, filters = make(2, 3, 4, 4, 2), make(2, 2, 2, 5)
    want = [tf.nn.conv2d(images, filters, 1, "SAME") for images in x]
    np.testing.assert_allclose(tf.nn.conv2d(x, filters, 1, "SAME"), want)


def test_changing_sizes():
    dense, depthwise = tf.constant(make(3, 3, 2, 5)), tf.constant(make(3, 2, 5, 1))

    def network(x):
        x = tf.nn.max_pool2d(tf.nn.conv2d(x, dense, 2, "SAME"), 3, 2, "SAME")
        return [tf.nn.avg_pool2d(tf.nn.depthwise_conv2d(x, depthwise, [1, 1, 1, 1], "SAME"), 2, 1, "SAME")]

    gradient = gradient_of(tf, lambda x: [tf.nn.l2_loss(*network(x))], [1.0])
    compiled = tf.function(gradient, [tf.TensorSpec([None, None, None, 2], tf.float64)], jit_compile=True)
    for shape in [(2, 9, 12), (3, 14, 11), (5, 18, 15), (4, 13, 13), (1, 2, 7)]:
        x = tf.constant(make(*shape, 2))
        assert_same(compiled(x), gradient(x), shape, 10)


SECOND_ORDER = {
    "sparse": lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits([2, 0], x),
    "dense": lambda x: tf.nn.softmax_cross_entropy_with_logits([[0.5, 0.5, 0]] * 2, x),
    "variance": lambda x: tf.nn.moments(x, [1])[1],
}


@pytest.mark.parametrize("function", SECOND_ORDER.values(), ids=SECOND_ORDER)
def test_second_derivative(function, step=1e-6):
    x = tf.constant(make(2, 3))
    first = gradient_of(tf, lambda x: [function(x)], weights_for([function(x)]))
    direction = make(*x.shape)
    want = (first(x + step * direction)[0] - first(x - step * direction)[0]) / (2 * step)
    second = gradient_of(tf, first, [direction])
    for way in (second, tf.function(second)):
        np.testing.assert_allclose(way(x)[0], want, atol=1e-7)


def test_volumes_with_groups_dilations_and_channels_first():
    x, filters = make(2, 5, 4, 4), make(2, 2, 2, 6)
    want = correlate(x, filters, 1, 2, [(0, 0)] * 4)
    volumes = np.moveaxis(x, -1, 1)[:, :, None]
    got = tf.nn.conv3d(volumes, filters[None], 1, "VALID", "NCDHW", [1, 2, 2])
    np.testing.assert_allclose(np.moveaxis(got.numpy()[:, :, 0], 1, -1), want)
    np.testing.assert_allclose(tf.conv(x, filters, [1] * 4, "VALID", dilations=[1, 2, 2, 1], groups=2), want)


def test_gradients_by_example_equal_those_by_shape():
    x, filters, grad, attrs = (
        make(1, 4, 4, 2),
        make(2, 2, 2, 3),
        make(1, 3, 3, 3),
        {"strides": [1] * 4, "padding": "VALID"},
    )
    want = gradient_of(tf, lambda *xs: [tf.nn.conv2d(*xs, **attrs)], [grad])(tf.constant(x), tf.constant(filters))
    got = [f(x, filters, grad, **attrs) for f in (tf.conv2d_backprop_input_v2, tf.conv2d_backprop_filter_v2)]
    assert_same(got, want, "")


def test_argmax_is_never_in_the_padding():
    x = np.float32([-np.inf, -np.inf, -np.inf, np.nan]).reshape(1, 1, 4, 1)
    assert tf.nn.max_pool_with_argmax(x, [1, 3], 1, "SAME").argmax.numpy().ravel().tolist() == [0, 0, 3, 3]


def labelling_chances(logits):
    """The probability of each labelling, by listing every path. The last class is the blank."""
    chances, frames = collections.Counter(), tf.nn.softmax(logits).numpy()
    for path in itertools.product(range(logits.shape[1]), repeat=len(logits)):
        labels = tuple(label for label, _ in itertools.groupby(path) if label != logits.shape[1] - 1)
        chances[labels] += frames[range(len(path)), path].prod()
    return chances


def test_ctc_against_listing_every_path():
    logits = make(5, 3)
    labellings, chances = zip(*labelling_chances(logits).most_common())
    count, padded = len(labellings), [[*labels, *[0] * (5 - len(labels))] for labels in labellings]
    batch = np.repeat(logits[:, None], count, 1)
    losses = tf.nn.ctc_loss(padded, batch, list(map(len, labellings)), [5] * count, blank_index=2)
    np.testing.assert_allclose(np.exp(-losses.numpy()), chances)
    paths, scores = tf.nn.ctc_beam_search_decoder(logits[:, None], [5], beam_width=99, top_paths=count)
    assert tuple(tuple(path.values.numpy()) for path in paths) == labellings
    np.testing.assert_allclose(np.exp(scores[0]), chances)


def test_ctc_without_an_alignment_or_a_number():
    logits = tf.constant(make(2, 3, 3))

    def loss(logits):
        return [tf.nn.ctc_loss([[1, 2, 1], [1, 1, 0], [1, 2, 0]], logits, [3, 2, 2], [2, 2, 2])]

    assert np.isinf(loss(logits)[0]).tolist() == [True, True, False]
    assert np.isfinite(gradient_of(tf, loss, [np.ones(3)])(logits)[0]).all()
    assert np.isnan(loss(logits * np.nan)[0][2])
    assert np.isnan(tf.nn.ctc_beam_search_decoder(logits * np.nan, [2, 2, 2])[1]).all()
    with pytest.raises(tf.errors.InvalidArgumentError, match="labels must lie"):
        tf.nn.ctc_loss([[3]], logits[:, :1], [1], [2])


def test_block_lstm_v2_gradient(step=1e-2):
    steps, *operands = sequence_inputs(Maker("float32"))

    def run(*operands):
        return [tf.reduce_sum(by_position(tf, "BlockLSTMV2")(steps, *operands, use_peephole=True).h)]

    for i, gradient in enumerate(gradient_of(tf, run, [1.0])(*map(tf.constant, operands))):
        ahead, behind = (run(*operands[:i], operands[i] + d, *operands[i + 1 :])[0] for d in (step, -step))
        assert np.sum(gradient) == pytest.approx(float(ahead - behind) / (2 * step), abs=5e-3)


def test_unigrams_from_a_file(tmp_path):
    (tmp_path / "words.csv").write_text("a,1\nb,x,0\nc,3\n")
    arguments = [[2]], 1, 4000, False, 3
    drawn, expected, _ = tf.random.fixed_unigram_candidate_sampler(*arguments, str(tmp_path / "words.csv"), seed=1)
    np.testing.assert_allclose(np.bincount(drawn), [1000, 0, 3000], rtol=0.1)
    assert expected.numpy() == 3000
    with pytest.raises(tf.errors.InvalidArgumentError, match="distinct"):
        tf.random.fixed_unigram_candidate_sampler([[2]], 1, 3, True, 3, unigrams=[1, 0, 3])


State = collections.namedtuple("State", "c h")


class Cell(tf.Module):
    state_size, output_size = State(400, 400), 400

    def __init__(self):
        self.gain = tf.Variable(2.0)

    def __call__(self, inputs, state):
        return inputs * self.gain, State(state.c + 1, state.h + 1)


def test_cell_wrappers():
    x = tf.ones([2, 400])
    cell = tf.nn.RNNCellDeviceWrapper(tf.nn.RNNCellResidualWrapper(Cell()), "/cpu:0")
    start = cell.get_initial_state(x)
    np.testing.assert_array_equal(cell(x, start)[0], x * 3)
    assert len(cell.trainable_variables) == 1
    for variational in (False, True):
        dropping = tf.nn.RNNCellDropoutWrapper(cell, 1.0, 0.5, 0.25, variational, dtype=tf.float32)
        (first, state), (second, _) = dropping(x, start), dropping(x, start)
        assert [set(np.ravel(y)) for y in (first, *state)] == [{0, 6}, {1}, {0, 4}]
        assert np.array_equal(first, second) == np.array_equal(*first) == variational
