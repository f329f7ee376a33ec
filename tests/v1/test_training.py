import numpy as np
import pytest

import thalweg
import thalweg.compat.v1 as tf
from tests.v1 import scripts


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


def test_scripts_give_tensorflows_losses():
    assert scripts.run(thalweg, "softmax_regression")[0][-1][0] == pytest.approx(0.617629, rel=1e-4)
    assert scripts.run(thalweg, "cnn")[1] == pytest.approx(0.559429, rel=1e-4)
    assert scripts.run(thalweg, "recurrent")[0][-1] == pytest.approx(2.943399, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("descent", 0.697516),
        ("momentum", 0.787099),
        ("nesterov", 0.878357),
        ("adagrad", 0.876594),
        ("rmsprop", 0.650844),
        ("centered", 0.645871),
        ("adam", 0.748230),
    ],
)
def test_sparse_updates_give_tensorflows_losses(name, loss):
    assert scripts.run(thalweg, f"embedding_{name}")[0][-1] == pytest.approx(loss, rel=1e-4)


def test_scopes():
    shared, (_, trainable, local), values = scripts.run(thalweg, "scopes")
    assert shared == [True, True] and local == ["net/total:0"] and values[6].tolist() == [2, 4]
    assert trainable == ["net/layer/w:0", "net/layer_1/w:0", "net/ignored/n:0", "net/ignored/n_1:0"]


def test_get_variable_refuses(session):
    with tf.variable_scope("a") as scope:
        w = tf.get_variable("w", [2])
        assert isinstance(w, tf.Variable) and w in tf.trainable_variables()
        with pytest.raises(ValueError, match="a/w already exists"):
            tf.get_variable("w", [2])
        with pytest.raises(ValueError, match="fully defined"):
            tf.get_variable("u", [None])
        scope.reuse_variables()
        for arguments, message in [
            (("u",), "does not exist"),
            (("w", [3]), "can't be"),
            (("w", [2], "int32"), "int32"),
        ]:
            with pytest.raises(ValueError, match=message):
                tf.get_variable(*arguments)
    assert not tf.get_variable_scope().reuse
    with pytest.raises(tf.errors.UnimplementedError, match="partitioner"):
        tf.get_variable("p", [2], partitioner=len)


def test_custom_getters_nest(session):
    with (
        tf.variable_scope("a", custom_getter=lambda getter, *args, **options: getter(*args, **options) + 1),
        tf.variable_scope("b", custom_getter=lambda getter, name, **options: getter(name, **options) * 10),
    ):
        y = tf.get_variable("w", initializer=2.0)
    tf.global_variables_initializer().run()
    assert y.eval() == 30


def test_a_subclass_with_a_constraint(session):
    class Signs(tf.train.Optimizer):
        def _apply_dense(self, grad, var):
            return tf.assign_sub(var, tf.sign(grad))

    w, unused = tf.Variable([3.0, 0.5], constraint=tf.nn.relu), tf.Variable(1.0)
    step = Signs(False, "Signs").minimize(tf.reduce_sum(w * w))
    with pytest.raises(ValueError, match="No gradients"):
        Signs(False, "Signs").minimize(tf.reduce_sum(w), var_list=[unused])
    tf.global_variables_initializer().run()
    step.run()
    assert w.eval().tolist() == [2, 0]


@pytest.mark.parametrize("wrap", [lambda f: f, thalweg.function])
def test_an_optimiser_without_a_session(wrap):
    w, count = tf.Variable([1.0, -2.0]), tf.Variable(0)
    optimiser = tf.train.AdamOptimizer(0.5)

    @wrap
    def step():
        optimiser.minimize(lambda: tf.reduce_sum(w * w), count, [w])

    step()
    np.testing.assert_allclose(w.numpy(), [0.5, -1.5], rtol=1e-4)
    assert count.numpy() == 1 and len(optimiser.variables()) == 4


def test_wrap_function_makes_eager_variables():
    def accumulate(x):
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            total = tf.get_variable("total", initializer=5.0)
            assert total is tf.get_variable("total") is tf.trainable_variables()[0]
        tf.assign(total, 0.0)  # nothing needs this
        return tf.assign_add(total, x)

    wrapped = tf.wrap_function(accumulate, [tf.TensorSpec([])])
    assert [float(wrapped(tf.constant(1.0))) for _ in range(2)] == [6, 7]
