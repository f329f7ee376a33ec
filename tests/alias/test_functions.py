"""What Sonnet asks of functions."""

from tests.alias.processes import run_code


def test_decorating_in_place_and_tracing_for_each_device(tmp_path):
    code = """
        import unittest
        import thalweg

        thalweg.install()
        import tensorflow as tf
        from tensorflow.python.eager import context

        raises = unittest.TestCase().assertRaisesRegex
        double = tf.function(lambda x: 2 * x)
        double._decorate(lambda inner: lambda x: inner(x) + 1)
        assert double(tf.constant(3)) == 7
        with raises(ValueError, "already in use"):
            double._decorate(lambda inner: inner)

        def on_gpu(x, state, weights):
            return tf.raw_ops.CudnnRNN(input=x, input_h=state, input_c=state, params=weights, direction="bidirectional")

        arguments = tf.ones([5, 2, 3]), tf.ones([2, 2, 4]), tf.ones([288])
        hints = {"api_implements": "lstm", "api_preferred_device": "GPU"}
        concrete = tf.function(on_gpu, experimental_attributes=hints).get_concrete_function(*arguments)
        concrete.add_to_graph()
        concrete.add_gradient_functions_to_graph()
        assert [x.shape for x in concrete.outputs[:3]] == [(5, 2, 8), (2, 2, 4), (2, 2, 4)]
        for function in (on_gpu, concrete):
            with raises(tf.errors.UnimplementedError, "CudnnRNN"):
                function(*arguments)
        assert context.context().device_spec.device_type == "CPU"
    """
    run_code(tmp_path, code)
