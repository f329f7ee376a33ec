"""The public dispatch API, on a composite type of a user's own."""

import dataclasses
import inspect

import pytest

import thalweg as tf
from thalweg._engine.core import dispatch
from thalweg._top import elementwise

api = tf.experimental


@dataclasses.dataclass
class Metres:
    value: tf.Tensor

    def __tf_flatten__(self):
        return None, (self.value,)

    @classmethod
    def __tf_unflatten__(cls, metadata, components):
        return cls(*components)


@pytest.fixture
def registered():
    targets = []
    yield lambda target: targets.append(target) or target
    for target in targets:
        api.unregister_dispatch_for(target)


def test_signatures_and_annotations(registered):
    before = inspect.signature(tf.stack), inspect.getsource(tf.stack)

    @registered
    @api.dispatch_for_api(tf.stack)
    def stack(values: list[Metres | tf.Tensor], axis=0):
        return Metres(tf.stack([getattr(x, "value", x) for x in values], axis))

    @registered
    @api.dispatch_for_api(tf.reduce_sum, {0: Metres})
    def total(input_tensor, axis=None, keepdims=False, name=None):
        return NotImplemented if keepdims else tf.reduce_sum(input_tensor.value)

    one = tf.constant(1)
    assert tf.function(lambda x: tf.reduce_sum(input_tensor=tf.stack([x, one], name="both")))(Metres(one)) == 2
    assert isinstance(tf.stack([one, one]), tf.Tensor)
    assert (inspect.signature(tf.stack), inspect.getsource(tf.stack)) == before
    with pytest.raises(ValueError):
        tf.reduce_sum(Metres(one), keepdims=True)


def test_elementwise(registered):
    registered(api.dispatch_for_unary_elementwise_apis(Metres)(lambda f, x: Metres(f(x.value))))
    registered(api.dispatch_for_binary_elementwise_apis(tf.Tensor, Metres)(lambda f, x, y: Metres(f(x, y.value))))
    assert tf.clip_by_value(tf.abs(Metres(tf.constant(-3))), 0, 2).value == 2
    assert (tf.constant(5) - Metres(tf.constant(3))).value == 2
    with pytest.raises(ValueError, match="already handles"):
        api.dispatch_for_unary_elementwise_apis(Metres)(lambda f, x: x)


def test_assertions(registered):
    registered(api.dispatch_for_binary_elementwise_assert_apis(Metres, Metres)(lambda f, x, y: f(x.value, y.value)))
    for low, high in ([Metres(tf.constant(x)) for x in (1, 2)], (tf.ragged.constant([[1], [2, 3]]), [[2], [4]])):
        tf.debugging.assert_less(low, high)
        with pytest.raises(tf.errors.InvalidArgumentError, match="why"):
            tf.debugging.assert_greater(low, high, message="why")


def test_unregistering_restores_the_function():
    code = tf.transpose.__code__
    target = api.dispatch_for_api(tf.transpose, {"a": Metres})(lambda *args: "mine")
    assert tf.transpose(Metres(tf.constant(1))) == "mine"
    api.unregister_dispatch_for(target)
    assert tf.transpose.__code__ is code
    with pytest.raises(ValueError, match="not registered"):
        api.unregister_dispatch_for(target)


@pytest.mark.parametrize(
    "function, signature, target",
    [
        (len, {"x": Metres}, lambda x: x),
        (tf.add, {"z": Metres}, lambda x, y: x),
        (tf.add, {"x": Metres}, lambda a, b: a),
        (tf.add, {"x": "Metres"}, lambda x, y: x),
    ],
)
def test_bad_registrations(function, signature, target):
    with pytest.raises(ValueError):
        api.dispatch_for_api(function, signature)(target)


def test_every_elementwise_function_takes_ragged_tensors():
    """Each gives, in the same rows, what it gives for the flat values: for the first dtype that it takes."""
    extras = {
        "cast": ["int32"], "saturate_cast": ["int8"], "clip_by_value": [0, 1], "check_numerics": ["bad"],
        "adjust_brightness": [0.1], "convert_image_dtype": ["uint8"], "random_brightness": [0.0],
        "stateless_random_brightness": [0.5, [1, 2]], "regex_full_match": ["1."], "regex_replace": ["1", "2"],
        "substr": [0, 1], "to_hash_bucket": [9], "to_hash_bucket_fast": [9], "to_hash_bucket_strong": [9, [1, 2]],
        "unicode_transcode": ["UTF-8", "UTF-8"],
    }  # fmt: skip
    samples = [tf.constant(x) for x in ([0.5, 0.25, 0.75], [1, 2, 3], [True, False, True], ["1234", "5678", "9012"])]
    for path in {*elementwise.UNARY, *elementwise.BINARY} - {"math.scalar_mul"}:
        function, count = dispatch.find(path), 1 + (path in elementwise.BINARY)
        others = extras.get(path.split(".")[-1], [])
        for flat in samples:
            try:
                want = function(*[flat] * count, *others)
            except (TypeError, ValueError, tf.errors.InvalidArgumentError):
                continue
            got = function(*[tf.RaggedTensor.from_row_splits(flat, [0, 1, 3])] * count, *others)
            assert (repr(got.flat_values), got.row_lengths().numpy().tolist()) == (repr(want), [1, 2]), path
            break
        else:
            pytest.fail(f"{path} took none of the samples")
