"""Idioms of people's own scripts, under the alias."""

from tests.alias.processes import python, write_files


def run_script(folder, code, *arguments):
    write_files(folder, {"script.py": code})
    return python(folder, "-m", "thalweg", "run", "script.py", *arguments)


def test_preambles(tmp_path):
    code = """
        import tensorflow as tf
        from tensorflow.python.client import device_lib
        from tensorflow.python.framework.ops import disable_eager_execution

        assert [(x.name, x.device_type) for x in device_lib.list_local_devices()] == [("/device:CPU:0", "CPU")]
        assert tf.__git_version__ == tf.version.GIT_VERSION
        try:
            strategy = tf.distribute.TPUStrategy(tf.distribute.cluster_resolver.TPUClusterResolver())
        except ValueError:
            strategy = tf.distribute.get_strategy()

        flags = tf.compat.v1.app.flags
        flags.DEFINE_integer("steps", 1, "How many.")
        print(flags.FLAGS.steps)

        def main(argv):
            print(flags.FLAGS.steps, *argv[1:])

        tf.compat.v1.app.run()
    """
    assert run_script(tmp_path, code, "--steps=3", "--other").stdout.split() == ["3", "3", "--other"]


def test_keras_models(tmp_path):
    code = """
        import numpy as np, pytest, sys
        import tensorflow as tf
        from tensorflow.keras import layers
        from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

        class Model(tf.keras.Model):
            def __init__(self):
                super().__init__()
                self.blocks = [[layers.Embedding(3, 2), layers.Dense(2)], [layers.Dense(2)]]

            def build(self, shape):
                self.heads = {"only": layers.Dense(2, "softmax")}

            def call(self, x):
                for layer in tf.nest.flatten(self.blocks):
                    x = layer(x)
                return self.heads["only"](x)

        x, saved, built, unbuilt = tf.range(3), Model(), Model(), Model()
        y, _ = saved(x), built(x)
        path = tf.train.Checkpoint(model=saved).save("checkpoint")
        assert "model/blocks/0/1/bias/.ATTRIBUTES/VARIABLE_VALUE" in dict(tf.train.list_variables(path))
        for model in (built, unbuilt):
            status = tf.train.Checkpoint(model=model).restore(path)
            np.testing.assert_array_equal(model(x), y)
            status.assert_consumed()

        frozen = convert_variables_to_constants_v2(tf.function(lambda x: saved(x)).get_concrete_function(x))
        assert len(frozen.inputs) == 1 and not frozen.variables
        np.testing.assert_allclose(frozen(x)[0], y, rtol=1e-5)

        saved.compile("sgd", "sparse_categorical_crossentropy")
        with pytest.raises(tf.errors.InvalidArgumentError, match="label 7") as caught:
            line = sys._getframe().f_lineno; saved.train_on_batch(x, np.full(3, 7))
        assert str(caught.value).endswith(f"script.py:{line}"), caught.value
    """
    run_script(tmp_path, code)
