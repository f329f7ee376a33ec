"""Compares `tf.xla.experimental` with real TensorFlow."""

import pytest
import tensorflow

import thalweg

COMPUTATIONS = {
    "one": lambda x, y: x + y,
    "tuple": lambda x, y: (x * y, 2),
    "dict": lambda x, y: {"sum": x + y},
    "nested": lambda x, y: (x, [y, x - y]),
}


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("name", COMPUTATIONS)
def test_compile(name, traced):
    def outcome(tf):
        def call():
            return tf.xla.experimental.compile(COMPUTATIONS[name], [2.0, tf.constant([1.0, 3.0])])

        results = (tf.function(call) if traced else call)()
        return tf.nest.map_structure(lambda x: (x.dtype.name, x.numpy().tolist()), results)

    assert outcome(thalweg) == outcome(tensorflow)


@pytest.mark.parametrize("tf", [thalweg, tensorflow], ids=["thalweg", "tensorflow"])
def test_effects_and_refusals(tf):
    count = tf.Variable(0.0)

    def step():
        count.assign_add(1.0)

    @tf.function
    def scoped():
        tf.xla.experimental.compile(step)
        with tf.xla.experimental.jit_scope():
            return count * 2

    assert scoped().numpy() == 2
    with pytest.raises(TypeError):
        tf.xla.experimental.compile(tf.abs, tf.ones(2))
    with pytest.raises(RuntimeError), tf.xla.experimental.jit_scope():
        pass
