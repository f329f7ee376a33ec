"""Strategies with one replica. The conformance suite runs these on TensorFlow too."""

import copy

import pytest


@pytest.fixture
def one_device(tf):
    return tf.distribute.OneDeviceStrategy("/cpu:0")


@pytest.fixture(params=["default", "one device"])
def strategy(request, tf, one_device):
    return tf.distribute.get_strategy() if request.param == "default" else one_device


def place(tf):
    replica = tf.distribute.get_replica_context()
    assert tf.distribute.in_cross_replica_context() == (replica is None)
    return tf.distribute.has_strategy(), replica is not None


def test_contexts(tf, strategy, one_device):
    real = strategy is one_device
    with strategy.scope(), strategy.scope():
        assert tf.distribute.get_strategy() is strategy and place(tf) == (real, not real)
    assert strategy.run(place, (tf,)) == (real, True)
    merged = strategy.run(lambda: tf.distribute.get_replica_context().merge_call(lambda s, x: (s, place(x)), (tf,)))
    assert merged == (strategy, (real, False))
    with pytest.raises(ZeroDivisionError):
        strategy.run(lambda: 1 / 0)
    assert place(tf) == (False, True)


def test_a_strategy_can_be_set_without_a_scope(tf, one_device):
    tf.distribute.experimental_set_strategy(one_device)
    try:
        assert tf.distribute.get_strategy() is one_device
    finally:
        tf.distribute.experimental_set_strategy(None)
    assert place(tf) == (False, True)
    with one_device.scope(), pytest.raises(RuntimeError):
        tf.distribute.experimental_set_strategy(None)


def test_mistakes(tf, strategy, one_device):
    x = tf.ones(2)
    for across in (lambda: strategy.run(int), lambda: strategy.reduce("sum", x, None), lambda: strategy.gather(x, 0)):
        with pytest.raises(RuntimeError):
            strategy.run(across)
    with tf.distribute.OneDeviceStrategy("/cpu:0").scope(), pytest.raises(RuntimeError):
        strategy.scope().__enter__()
    with pytest.raises(RuntimeError):
        one_device.extended.colocate_vars_with(tf.Variable(x))
    with pytest.raises(ValueError):
        strategy.run(abs, x)
    with pytest.raises(ValueError):
        strategy.reduce("max", x, None)
    with pytest.raises(ValueError):
        tf.distribute.InputContext(num_replicas_in_sync=2).get_per_replica_batch_size(3)


@pytest.mark.parametrize("traced", [False, True])
def test_combining(tf, strategy, traced):
    def in_replica(x):
        replica = tf.distribute.get_replica_context()
        return replica.all_reduce("sum", [x])[0], replica.all_gather(x, 0), replica.replica_id_in_sync_group

    def combine(x):
        total, mean = (strategy.reduce(op, x, axis) for op, axis in [(tf.distribute.ReduceOp.SUM, 0), ("mean", -1)])
        return total, mean, strategy.reduce("MEAN", x, None), strategy.gather(x, 0), *strategy.run(in_replica, [x])

    x = [[1, 2], [3, 6]]
    call = tf.function(combine, input_signature=[tf.TensorSpec([None, None], tf.int32)]) if traced else combine
    assert [y.numpy().tolist() for y in call(tf.constant(x))] == [[4, 8], [1.5, 4.5], x, x, x, x, 0]


def test_values(strategy):
    value = strategy.experimental_distribute_values_from_function(lambda context: context.num_replicas_in_sync)
    assert strategy.experimental_local_results(value) == (strategy.num_replicas_in_sync,) == (1,)


def test_variables(tf, strategy, one_device):
    with strategy.scope():
        v = tf.Variable(1.0)
        with strategy.extended.colocate_vars_with(v):
            slot = tf.Variable(0.0)
        (result,) = strategy.extended.update(v, lambda v, x: v.assign_add(x), (2.0,), group=False)
        assert float(result) == float(strategy.extended.reduce_to("sum", v + 0, slot)) == 3
    strategy.run(lambda: strategy.extended.update(slot, lambda x: x.assign(v)))
    assert float(slot) == float(copy.deepcopy(slot)) == 3
    assert strategy.extended.variable_created_in_scope(slot)
    assert strategy.extended.variable_created_in_scope(tf.Variable(0)) == (strategy is not one_device)


@pytest.mark.parametrize("from_function", [False, True])
def test_datasets(tf, strategy, one_device, from_function):
    def batches(context):
        return tf.data.Dataset.range(5).batch(context.get_per_replica_batch_size(2))

    def step(batch):
        if tf.size(batch) < 2:
            batch *= 10
        return tf.reduce_sum(batch)

    @tf.function
    def total(batches):
        result = tf.constant(0, tf.int64)
        for batch in batches:
            result += strategy.run(step, [batch])
        return result

    if from_function:
        dataset = strategy.distribute_datasets_from_function(batches)
    else:
        dataset = strategy.experimental_distribute_dataset(batches(tf.distribute.InputContext()))
    iterator = iter(dataset)
    assert isinstance(dataset, tf.distribute.DistributedDataset) == (strategy is one_device)
    assert isinstance(iterator, tf.distribute.DistributedIterator) == (strategy is one_device)
    assert dataset.element_spec == iterator.element_spec == tf.TensorSpec([None], tf.int64)
    assert tf.function(lambda x: next(x))(iterator).numpy().tolist() == [0, 1]
    assert [int(total(dataset)), int(total(iterator))] == [46, 45]
    assert not iterator.get_next_as_optional().has_value()
    with pytest.raises(tf.errors.OutOfRangeError):
        iterator.get_next()
    assert int(dataset.reduce(0, lambda count, _: count + 1)) == len(list(dataset)) == 3


def test_tpus_are_refused(tf):
    with pytest.raises(tf.errors.UnimplementedError, match="TPUStrategy"):
        tf.distribute.TPUStrategy()
