"""tf.print. It prints to a file here, which works the same in TensorFlow."""

import collections
import logging
import sys

import numpy as np
import pytest

import thalweg

CASES = [
    (lambda tf: [tf.range(10)], {}, "[0 1 2 ... 7 8 9]"),
    (lambda tf: [tf.range(7)], {"summarize": -1}, "[0 1 2 3 4 5 6]"),
    (lambda tf: [tf.reshape(tf.range(9), [3, 3])], {"summarize": 1}, "[[0 ... 2]\n ...\n [6 ... 8]]"),
    (lambda tf: [tf.reshape(tf.range(3), [3, 1, 1])], {"summarize": 1}, "[[[0]]\n\n ...\n\n [[2]]]"),
    (lambda tf: [tf.constant([1, 0.1, 1 / 3, 1e10, np.nan, -0.0])], {}, "[1 0.1 0.333333343 1e+10 nan -0]"),
    (lambda tf: [tf.constant([0.1, 1 / 3, 1e10], tf.float64)], {}, "[0.1 0.33333333333333331 10000000000]"),
    (lambda tf: [tf.constant([0.1, np.inf], tf.float16), tf.constant([True, False])], {}, "[0.0999755859 inf] [1 0]"),
    (lambda tf: [tf.constant("a b")], {}, "a b"),
    (lambda tf: ["x:", tf.constant('é"\n\1'), tf.zeros([0])], {}, 'x: "é\\"\\n\\001" []'),
    (lambda tf: ["{} %s", 1, None, [2.5, "a", tf.constant(1)]], {"sep": "|"}, "{} %s|1|None|[2.5, 'a', 1]"),
    (lambda tf: [{"b": tf.constant([1, 2]), "a": (tf.constant(3),)}], {}, "{'a': (3,), 'b': [1 2]}"),
    (lambda tf: [], {}, ""),
]


@pytest.mark.parametrize(("inputs", "options", "expected"), CASES)
def test_text(tf, tmp_path, inputs, options, expected):
    def show():
        tf.print(*inputs(tf), output_stream=f"file://{tmp_path}/out", end="$", **options)

    show(), tf.function(show, autograph=False)()
    assert (tmp_path / "out").read_text("utf-8") == f"{expected}$" * 2


def test_prints_keep_their_order_among_updates(tf, tmp_path):
    v = tf.Variable(0)

    @tf.function
    def f():
        for _ in range(3):
            tf.print(v, output_stream=f"file://{tmp_path}/out", end=" ")
            v.assign_add(1)

    f(), f()
    assert (tmp_path / "out").read_text() == "0 1 2 3 4 5 "


def test_bad_stream(tf):
    with pytest.raises(ValueError):
        tf.print(1, output_stream="elsewhere")


def test_streams(capsys, caplog, tmp_path):
    @thalweg.function(jit_compile=True)
    def f(x):
        thalweg.print(x + 1)
        thalweg.print(x + 2, output_stream=sys.stdout)
        thalweg.print(x + 3, output_stream=logging.warning)

    f(thalweg.constant(0))
    assert tuple(capsys.readouterr()) == ("2\n", "1\n") and caplog.messages == ["3"]
    with pytest.raises(thalweg.errors.NotFoundError, match="absent"):
        thalweg.print(1, output_stream=f"file://{tmp_path}/absent/out")


def test_awkward_values(capsys):
    one, two = thalweg.constant(1), thalweg.constant(2)
    thalweg.print("\0", collections.OrderedDict(b=one, a=two), thalweg.constant(1 + 2j), thalweg.constant([b"\xff"]))
    thalweg.print(thalweg.IndexedSlices(thalweg.ones([1]), thalweg.constant([4])))
    first, second = capsys.readouterr().err.splitlines()
    assert first == f'\0 {collections.OrderedDict(b=1, a=2)} (1,2) ["\\377"]' and second == "IndexedSlices([1], [4])"
