import gc
import weakref

import numpy as np
import pytest

import thalweg as tf
from tests.variables import programs


@pytest.mark.parametrize("name", programs.REFUSALS)
def test_refusal(name):
    error, program = programs.REFUSALS[name]
    with pytest.raises(Exception) as caught:
        program(tf)
    assert caught.type.__name__ == error


def test_programs():
    assert programs.run(tf, "methods")[-6:] == [[[8, 5], [6, 7]], [[1, 0], [0, 1]], 0, 1, True, True]
    assert programs.run(tf, "gathering") == [[[1, 1], [12, 0]]] * 2
    assert programs.run(tf, "creators")[1:] == ["outer:0", "outer:0", "Variable:0", 7]
    assert programs.run(tf, "protos")[:5] == ["in/a/v:0", "a/v:0", "in/a/whole", "4 2,2", [2]]
    assert programs.run(tf, "queues") == [[1, 2], b"a", [2, 7, 5, 8, 6, 0, 4], [3, 1], [0, 1], 0]
    assert programs.run(tf, "critical_sections") == [2, 3, 5, "section", 2, 3]


def test_large_updates_share_a_program_and_keep_no_variable_alive(compiled):
    ones = tf.ones([513, 517])
    gc.disable()
    try:
        for _ in range(2):
            v = tf.Variable(ones)
            before = v.read_value()
            buffer = v.assign_add(ones)._storage.array
            assert v.assign_add(v)._storage.array is not buffer  # the operand was a read of it
            buffer = v._storage.array
            assert v.assign_add(ones)._storage.array is buffer
            assert np.all(before.numpy() == 1) and np.all(v.numpy() == 5)
            watched = weakref.ref(v._storage), weakref.ref(buffer)
            del v, buffer
            assert [ref() for ref in watched] == [None, None]
    finally:
        gc.enable()
    assert [region.calls for region in compiled] == [6]


def test_adam_is_one_pass(compiled):
    variables = [tf.Variable(tf.ones([300, 301])) for _ in range(3)]
    settings = dict.fromkeys(("beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon"), 0.5)
    handles = dict(zip(("var", "m", "v"), (v.handle for v in variables)))
    tf.raw_ops.ResourceApplyAdam(**handles, **settings, grad=tf.ones([300, 301]))
    (region,) = compiled
    assert sum(kernel.main_step.extents != (1,) for kernel in region.schedule.kernels) == 1
    np.testing.assert_allclose(variables[0].numpy(), 1 - 0.5**0.5 / 1.5, rtol=1e-6)


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_many_repeated_rows_change_in_turn_and_in_place(wrap):
    random = np.random.default_rng(0)
    start, grad, rows = random.random((2, 3000, 7)), random.random((200, 7)), random.integers(0, 30, 200)
    var, accum = map(tf.Variable, start)
    inputs = {"var": var.handle, "accum": accum.handle, "lr": 0.1, "momentum": 0.5, "grad": tf.constant(grad)}
    step = wrap(lambda rows: tf.raw_ops.ResourceSparseApplyMomentum(**inputs, indices=rows))
    step(tf.constant(rows))
    buffer = var._storage.array
    var.sparse_read([0])
    step(tf.constant(rows))
    with pytest.raises(tf.errors.InvalidArgumentError, match="index 3029 is outside"):
        step(tf.constant(np.where(rows == 29, 3029, rows)))
    assert var._storage.array is buffer
    for row, change in [*zip(rows, grad)] * 2:
        start[1, row] = start[1, row] * 0.5 + change
        start[0, row] -= 0.1 * start[1, row]
    np.testing.assert_allclose([var.numpy(), accum.numpy()], start)


def test_ignored_coordinates_disturb_no_row():
    v = tf.Variable([5.0, 5.0])
    tf.raw_ops.ResourceScatterNdMin(
        ref=v.handle, indices=[[-1], [0], [2], [0]], updates=[0.0, 3.0, 0.0, 4.0], bad_indices_policy="IGNORE"
    )
    assert v.numpy().tolist() == [3, 5]


def test_a_destroyed_variable_can_be_given_a_value_again():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        v = tf.Variable(1.0)
        destroy, ready = tf.raw_ops.DestroyResourceOp(resource=v.handle, ignore_lookup_error=False), v.is_initialized()
        for _ in range(2):
            assert [session.run(x) for x in (v.initializer, ready, destroy, ready)] == [None, True, None, False]
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run(v)
        with pytest.raises(tf.errors.NotFoundError):
            session.run(destroy)


def test_from_proto_needs_a_graph():
    with tf.Graph().as_default():
        v = tf.Variable(1.0)
        saved = v.to_proto()
        assert tf.Variable.from_proto(saved).handle is v.handle
    with pytest.raises(RuntimeError, match="from_proto"):
        tf.Variable.from_proto(saved)
