import logging
import time
import traceback

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.base.settings import PROCESS

Invalid = tf.errors.InvalidArgumentError


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "uint64"])
def test_a_compiled_assertion_is_native_and_names_the_culprit(compiled, dtype):
    def check(x, y):
        doubled = 2 * x
        tf.debugging.assert_less(doubled, y, message="too {big}")
        return doubled + y

    function, y = tf.function(check, jit_compile=True), tf.constant(9, dtype)
    assert function(tf.constant([[1, 2], [3, 4]], dtype), y).shape == (2, 2)
    assert [region.calls for region in compiled] == [1]
    expected = (
        r"too {big} x < y is false for 2 .* index 2 and x = 10(.0)? and y = 9(.0)?\s+All of x: \[2\S* 4\S* 10\S* ...\]"
    )
    for run in (check, function):
        with pytest.raises(Invalid, match=expected):
            run(tf.constant([[1, 2], [5, 6]], dtype), y)


@pytest.mark.parametrize("summarize", [2, -1])
def test_assert_shows_data_of_any_size_and_kind(summarize):
    specs = [tf.TensorSpec([None]), tf.TensorSpec([], tf.bool)]
    function = tf.function(lambda x, ok: tf.Assert(ok, [ok, x], summarize), specs, jit_compile=True)
    for size in (0, 1, 5, 6, 20):
        function(x := tf.fill([size], 0.1), True)
        count = size if summarize < 0 else min(size, summarize)
        with pytest.raises(Invalid) as caught:
            function(x, False)
        assert f"False [{' '.join(['0.1'] * count)}{' ...' * (count < size)}]" in str(caught.value)


def test_check_numerics_counts_in_native_code_and_checks_gradients(compiled):
    function = tf.function(lambda x: tf.debugging.check_numerics(1 / x, "inverse") + 1, jit_compile=True)
    with pytest.raises(Invalid, match=r"inverse : .* 1 NaN, 2 \+Inf and 0 -Inf"):
        function(tf.constant([0, 0, np.nan, 1]))
    assert len(compiled) == 1
    x = tf.Variable(0.0)
    with tf.GradientTape() as tape:
        y = tf.sqrt(tf.debugging.check_numerics(x, "root"))
    with pytest.raises(Invalid, match="gradient of: root"):
        tape.gradient(y, x)


def _slope_of_root(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sqrt(x)
    return tape.gradient(y, x)


def _in_session(x):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        fed = tf.compat.v1.placeholder(tf.float32)
        return session.run(tf.math.log(fed), {fed: float(x)})


@pytest.mark.parametrize(
    ("run", "culprit"),
    [
        (lambda x: tf.ones([]) / x, "RealDiv"),
        (tf.math.log, "Log"),
        (_slope_of_root, "SqrtGrad"),
        (lambda x: tf.function(lambda x: tf.cond(x < 9, lambda: tf.exp(tf.math.log(x)), lambda: x))(x), "Log"),
        (_in_session, "Log"),
    ],
)
def test_checking_all_numerics_reaches_past_shortcuts_and_plans(run, culprit):
    zero = tf.constant(0.0)
    for _ in range(20):  # enough for plans
        run(zero)
    tf.debugging.enable_check_numerics()
    try:
        run(tf.constant(1.0))
        with pytest.raises(Invalid, match=rf"(?s)output 0 of {culprit}, .*test_debugging.py"):
            run(zero)
    finally:
        tf.debugging.disable_check_numerics()
    run(zero)


def test_device_placement_is_logged_while_it_is_on(capsys):
    x = tf.constant(1)
    tf.debugging.set_log_device_placement(True)
    try:
        assert tf.debugging.get_log_device_placement()
        x + x
    finally:
        tf.debugging.set_log_device_placement(False)
    x * x
    assert capsys.readouterr().err == f"AddV2 ran on {x.device}\n"


def test_tracebacks_lose_our_frames_while_filtering_is_on(monkeypatch):
    @tf.function
    def mismatched(x):
        return tf.matmul(x, x)

    def frames(function):
        with pytest.raises((ValueError, Invalid)) as caught:
            function(tf.ones([2, 3]))
        return [frame.name for frame in traceback.extract_tb(caught.tb)]

    monkeypatch.setattr(PROCESS, "filter_tracebacks", False)  # puts it back afterwards
    assert "dispatch" in frames(mismatched) and "dispatch" in frames(mismatched.python_function)
    tf.debugging.enable_traceback_filtering()
    assert frames(mismatched) == ["frames", "__call__", "mismatched"]
    assert "dispatch" not in frames(mismatched.python_function)
    tf.debugging.disable_traceback_filtering()
    assert not tf.debugging.is_traceback_filtering_enabled()


def test_timestamps_are_taken_when_the_graph_runs():
    function = tf.function(tf.timestamp).get_concrete_function()
    assert function() <= time.time() <= function() <= time.time()


def test_autograph_reports_its_conversions(caplog):
    def magnitude(x):
        return x if x > 0 else -x

    tf.autograph.set_verbosity(2)
    try:
        with caplog.at_level(logging.INFO, tf.get_logger().name):
            features = tf.autograph.experimental.Feature.BUILTIN_FUNCTIONS
            assert tf.function(magnitude, experimental_autograph_options=features)(tf.constant(-1)) == 1
    finally:
        tf.autograph.set_verbosity(0)
    assert "magnitude.\ndef magnitude" in caplog.text
