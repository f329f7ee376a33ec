"""Small models that every target must run."""

import numpy as np
import pytest

import thalweg as tf
from tests.compiler.random_programs import strips_wherever_possible
from tests.standalone.linking import CheckFailed, Linked


def saved(folder, function, *inputs, variables=()):
    """A SavedModel of the function, for arrays like these."""
    module = tf.Module()
    module.kept = list(variables)
    specs = [x if isinstance(x, tf.TensorSpec) else tf.TensorSpec(x.shape, x.dtype) for x in inputs]
    module.serve = tf.function(function, input_signature=specs, autograph=False)
    tf.saved_model.save(module, str(folder / "saved"), signatures=module.serve)
    return folder / "saved"


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def agree(got, want):
    for x, name in zip(got, sorted(want), strict=True):
        np.testing.assert_allclose(x, want[name].numpy(), 1e-4, 1e-4, strict=True, err_msg=name)


def network(folder, target, *options):
    """Convolutions in strips, a scan, a branch, and outputs that no kernel makes."""
    filters, recurrent = tf.Variable(normal(3, 3, 3, 8)), tf.Variable(normal(8, 8))

    def model(image):
        x = tf.nn.relu6(tf.nn.conv2d(image, filters, 1, "SAME"))
        x = tf.nn.depthwise_conv2d(x, normal(3, 3, 8, 1), [1] * 4, "SAME")
        states = tf.scan(lambda h, row: tf.tanh(row + h @ recurrent * 0.1), tf.reduce_mean(x[0], 1, keepdims=True))
        scores = tf.nn.softmax(tf.cond(states[0, 0, 0] > 0, lambda: states * 2, lambda: -states))
        return {
            "scores": scores,
            "again": tf.reshape(scores, [-1]),
            "turned": tf.transpose(scores),
            "best": tf.argmax(scores, -1),
            "flags": image > 0,
            "rounded": tf.floor(image) + tf.round(image) + tf.sin(image),
            "ratios": tf.reduce_sum(image / tf.reverse(image, [1]), -1),
            "input": image,
            "weights": tf.transpose(recurrent),
            "ones": tf.ones([3, 7], tf.int16),
            "empty": image[:0],
        }

    image = normal(1, 12, 9, 3)
    path = saved(folder, model, image, variables=[filters, recurrent])
    with strips_wherever_possible():
        linked = Linked(path, folder, *options, target=target)
    agree(linked(image), model(tf.constant(image)))


def failed_check(folder, target):
    def model(indices):
        return {"rows": tf.gather(normal(5, 3), indices, name="pick")}

    good = np.array([4, 0], np.int64)
    linked = Linked(saved(folder, model, good), folder, target=target)
    agree(linked(good), model(good))
    for bad in (5, -(2**63)):
        with pytest.raises(CheckFailed, match=rf" {bad} is outside \[0, 5\)\. In GatherV2 at node 'pick'$"):
            linked(np.array([0, bad], np.int64))


def state(folder, target):
    total, calls = tf.Variable(normal(21)), tf.Variable(7)

    def model(x):
        return {"before": calls.read_value(), "calls": calls.assign_add(1), "total": total.assign(total * 2 + x)}

    x = normal(1, 21)[0]
    linked = Linked(saved(folder, model, x, variables=[total, calls]), folder, target=target)
    model(x)
    agree(linked(x), {name: tf.identity(value) for name, value in model(x).items()})


CASES = [network, failed_check, state]
