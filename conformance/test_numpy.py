"""tf.experimental.numpy against TensorFlow's: values, dtypes and gradients."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pytest
import tensorflow

import thalweg
from tests.numpy_api.calls import TABLE, cases
from tests.ops.record import Record, assert_same, gradient_of, is_inexact, weights_for


def holds_nan(dtype, call):
    return any(np.isnan(x).any() for x in call.arrays)


# The calls in which TensorFlow departs from NumPy, and we don't. The tests against NumPy cover them.
DIFFERS = {
    **dict.fromkeys(["angle", "heaviside", "isclose", "allclose", "argmax", "argmin", "sort", "argsort"], holds_nan),
    **dict.fromkeys(["around", "round"], lambda dtype, call: call.leaves[1:] == [-1]),
    **dict.fromkeys(["cumsum", "cumprod"], lambda dtype, call: dtype.startswith("uint")),
    "float_power": lambda dtype, call: "int" in dtype,
    "clip": lambda dtype, call: len(call.arrays) == 1 and call.leaves[1:] == [2, 1],
    "linspace": lambda dtype, call: not call.arrays and call.leaves == [0, 1, 1, True],
    "squeeze": lambda dtype, call: call.filled(call.arrays)[0][1:] == ((),),
    "einsum": lambda dtype, call: "dtype" in call.filled(call.arrays)[1],
}
# TensorFlow's gradient is one-sided at a tie, NaN at zero, or not conjugated.
WRONG_GRADIENTS = {("logaddexp", "float32"), ("vander", "float32"), ("cumprod", "complex64")}


def outcome(tf, name, call, with_gradient):
    run, tensors = Record(f"experimental.numpy.{name}", None).bind(tf, call), [tf.constant(x) for x in call.arrays]
    outputs = run(*tensors)
    if with_gradient and any(map(is_inexact, tensors)) and any(map(is_inexact, outputs)):
        outputs += gradient_of(tf, run, weights_for(outputs))(*tensors)
    return outputs


@pytest.mark.parametrize("name", TABLE)
def test_function(name):
    compared = 0
    for dtype, call, smooth in cases(name):
        if name in DIFFERS and DIFFERS[name](dtype, call):
            continue
        # Where TensorFlow lacks the gradient, compare the value; where it lacks the dtype or the option, nothing.
        for with_gradient in (True, False)[not smooth or (name, dtype) in WRONG_GRADIENTS :]:
            try:
                with warnings.catch_warnings(action="ignore"):
                    want = outcome(tensorflow, name, call, with_gradient)
            except Exception:
                continue
            assert_same(outcome(thalweg, name, call, with_gradient), want, (dtype, call), slack=4)
            compared += 1
            break
    assert compared


def test_seeded_samples():
    def samples(random):
        random.seed(7)
        return [random.rand(2, 3), random.randn(4), random.uniform(1, 3, [2]), random.randint(2, 9, 5), random.random()]

    assert_same(*(samples(tf.experimental.numpy.random) for tf in (thalweg, tensorflow)), "samples")


BEHAVIOUR = """
import importlib, json, sys
import numpy as np
from tests.numpy_api.calls import KEYS

tf = importlib.import_module(sys.argv[1])
tnp, found = tf.experimental.numpy, []
i, f, block = tf.constant([1, 2]), tf.constant([1.5, 2.5]), tf.reshape(tf.range(120), [4, 3, 5, 2])
for prefer_float32 in False, True:
    tnp.experimental_enable_numpy_behavior(prefer_float32)
    found += [i + f, i * 1.5, f - 1, i / i, 2.5 // i, i**f, i < 1.5, i == f, i @ f, f + np.ones(2), f + [1, 2], f * 1j]
    found += [tf.Variable(i) + 0.5, i & True, f.astype(np.int8), block.T, block.reshape(6, -1), f.clip(0, 2), i.mean()]
    found += [tnp.array([1.5]), tnp.zeros(1), tnp.arange(2.0), tnp.linspace(0, 1, 3), tnp.geomspace(1, 4, 3)]
    found += [tnp.sqrt(i * i), tnp.where([True], 1, 2.0), tnp.full([1], 0.5), tnp.logspace(0, 1, 2)]
found += [block[key] for key in KEYS[1:5] + KEYS[7:10] + KEYS[11:13]]  # where TensorFlow follows NumPy
print(json.dumps([[x.dtype.name, str(np.round(x.numpy() + 0, 4).tolist())] for x in found]))
"""


def test_behaviour():
    """Each library runs in a process of its own, since the switch can't be turned back."""

    def results(library):
        return json.loads(subprocess.check_output([sys.executable, "-c", BEHAVIOUR, library], timeout=120))

    assert results("thalweg") == results("tensorflow")
