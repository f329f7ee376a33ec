"""The wrappers of recurrent cells, around Keras's cells."""

from tests.alias.processes import run_code


def test_wrappers_take_keras_cells(tmp_path):
    code = """
        import numpy as np, pytest
        import thalweg as tf

        layers = tf.keras.layers
        tf.keras.utils.set_random_seed(0)
        cell, steps = layers.GRUCell(3), tf.random.normal([2, 4, 3])
        wrapper = tf.nn.RNNCellResidualWrapper(tf.nn.RNNCellDeviceWrapper(cell, "/cpu:0"))
        assert not wrapper.built
        wrapper.build((2, 3))
        assert wrapper.built and cell.built

        start = wrapper.get_initial_state(steps[:, 0])
        with tf.GradientTape() as tape:
            found = layers.RNN(wrapper, return_sequences=True)(steps, initial_state=start)
        np.testing.assert_allclose(found, layers.RNN(cell, return_sequences=True)(steps) + steps, atol=1e-6)
        gradients = tape.gradient(found, cell.trainable_variables)
        assert [gradient.shape for gradient in gradients] == [weight.shape for weight in cell.weights]
        with pytest.raises(ValueError, match="initial_state"):
            layers.RNN(wrapper)(steps)

        dropping = tf.nn.RNNCellDropoutWrapper(wrapper, output_keep_prob=0.5, dtype=tf.float32, seed=1)
        copy = type(dropping).from_config(dropping.get_config(), {"GRUCell": layers.GRUCell})
        assert copy.get_config() == dropping.get_config() and not copy.built
        with pytest.raises(ValueError, match="GRUCell"):
            type(wrapper).from_config(wrapper.get_config())
    """
    run_code(tmp_path, code)
