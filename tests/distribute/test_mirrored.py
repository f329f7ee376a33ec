"""MirroredStrategy. The conformance suite runs these on TensorFlow too, in a process with three logical devices."""

import copy
import functools
import threading

import numpy as np
import pytest


@functools.cache  # in TensorFlow, two strategies on the same devices mix up their collectives
def mirrored(tf, count):
    return tf.distribute.MirroredStrategy([f"CPU:{number}" for number in range(count)])


@pytest.fixture
def two(tf):
    return mirrored(tf, 2)


@pytest.fixture(params=["eager", "traced"])
def call(request, tf):
    return lambda function: (tf.function(function) if request.param == "traced" else function)()


def parts(value):
    return [np.asarray(part).tolist() for part in value.values]


def replica(tf):
    return tf.distribute.get_replica_context()


def own_number(tf):
    """1.0 on the first replica, and 2.0 on the second."""
    return tf.cast(replica(tf).replica_id_in_sync_group, tf.float32) + 1


def variable(tf, strategy, value, aggregation="NONE", synchronization="AUTO"):
    with strategy.scope():
        return tf.Variable(
            value,
            aggregation=tf.VariableAggregation[aggregation],
            synchronization=tf.VariableSynchronization[synchronization],
        )


def test_run_reduce_and_gather(tf, two, call):
    given = two.experimental_distribute_values_from_function(lambda c: tf.range(c.replica_id_in_sync_group + 1.0))
    result = call(lambda: two.run(lambda x, by: {"sum": x + by * own_number(tf)}, (given,), {"by": 10}))["sum"]
    assert parts(result) == [[10], [20, 21]] and two.num_replicas_in_sync == 2
    assert two.gather(result, 0).numpy().tolist() == [10, 20, 21]
    assert float(two.reduce("SUM", result, 0)) == 51 and float(two.reduce("MEAN", result, 0)) == 17
    assert float(two.reduce("MEAN", two.run(own_number, (tf,)), None)) == 1.5
    assert [list(x) for x in two.experimental_local_results({"a": result})] == [["a"], ["a"]]
    for misuse in lambda: tf.convert_to_tensor(result), lambda: two.reduce("SUM", tf.constant(1.0), None):
        with pytest.raises(ValueError):
            misuse()


def test_one_device_gives_plain_values_and_distributed_variables(tf):
    one = mirrored(tf, 1)
    v = variable(tf, one, 1.0, "SUM")
    assert isinstance(one.run(lambda: v.assign_add(2.0) + 0), tf.Tensor) and parts(v) == [3]
    assert isinstance(v, tf.Variable) and v.synchronization is tf.VariableSynchronization.ON_WRITE


def test_replicas_meet(tf, two, call):
    def step():
        here = replica(tf)
        merged = here.merge_call(lambda strategy, x: strategy.reduce("SUM", x, None), (own_number(tf),))
        total, mean = (
            here.all_reduce("SUM", [own_number(tf), tf.constant(5.0)]),
            here.all_reduce("MEAN", own_number(tf)),
        )
        return tf.concat([[merged, *total, mean], here.all_gather(own_number(tf)[None], 0)], 0)

    assert parts(call(lambda: two.run(step))) == [[3, 3, 10, 1.5, 1, 2]] * 2
    assert parts(two.run(tf.function(step))) == [[3, 3, 10, 1.5, 1, 2]] * 2


def test_gradients_cross_replicas(tf, two, call):
    def step():
        x = own_number(tf)[None]
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            summed = replica(tf).all_reduce("SUM", x * x) * own_number(tf)
            gathered = replica(tf).all_gather(x, 0) * [1.0, 10.0] * own_number(tf)
        return tf.concat([tape.gradient(summed, x), tape.gradient(gathered, x)], 0)

    assert parts(call(lambda: two.run(step))) == [[6, 3], [12, 30]]


def test_failures_end_all_replicas(tf, two):
    def meet():
        return replica(tf).merge_call(lambda _: None)

    threads = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        two.run(lambda: meet() if own_number(tf) == 1 else 1 / 0)
    with pytest.raises(RuntimeError):
        two.run(lambda: meet() if own_number(tf) == 1 else None)
    with pytest.raises(RuntimeError):
        two.run(lambda: tf.function(meet)())
    assert threading.active_count() == threads and not tf.distribute.has_strategy()


@pytest.mark.parametrize(
    ("aggregation", "expected"),
    [("NONE", [1, 2]), ("SUM", [3, 3]), ("MEAN", [1.5, 1.5]), ("ONLY_FIRST_REPLICA", [1, 1])],
)
def test_mirrored_updates(tf, two, call, aggregation, expected):
    v, rows = variable(tf, two, 0.0, aggregation), variable(tf, two, [0.0, 0.0], aggregation)

    def step():
        v.assign_add(own_number(tf))
        rows.scatter_add(tf.IndexedSlices(own_number(tf)[None], tf.constant([1])))

    call(lambda: two.run(step))
    assert parts(v) == expected and parts(rows) == [[0, x] for x in expected]
    call(lambda: v.assign(7.0))
    assert parts(v) == [7, 7] and float(v + 1) == 8


@pytest.mark.parametrize(
    ("aggregation", "read", "each"), [("SUM", 3, 4), ("MEAN", 1.5, 8), ("ONLY_FIRST_REPLICA", 1, 8)]
)
def test_variables_that_are_synchronised_on_read(tf, two, call, aggregation, read, each):
    v = variable(tf, two, 0.0, aggregation, "ON_READ")
    assert parts(call(lambda: two.run(lambda: v.assign_add(own_number(tf)) + 0))) == [1, 2] == parts(v)
    assert float(call(lambda: v + 0)) == v.numpy() == read and not v.trainable
    v.assign(8.0)
    assert parts(v) == [each, each] and v.numpy() == 8


def test_updates_that_have_no_meaning(tf, two):
    total = variable(tf, two, 0.0, "SUM", "ON_READ")
    for misuse in (
        lambda: total.assign_add(1.0),
        lambda: variable(tf, two, 0, "MEAN"),
        lambda: variable(tf, two, 0.0, synchronization="NONE"),
    ):
        with pytest.raises(ValueError):
            misuse()


def test_a_function_is_traced_for_each_replica(tf, two, call):
    v = variable(tf, two, 0.0, "SUM", "ON_READ")
    add, read = tf.function(lambda x: v.assign_add(x) + 0), tf.function(lambda: v + 0)
    assert float(read()) == 0
    assert parts(call(lambda: two.run(lambda: add(own_number(tf)) + read()))) == [2, 4] and float(read()) == 3


def test_replicas_share_the_variables_that_they_make(tf, two):
    made = two.run(lambda: [tf.Variable(own_number(tf), name="a"), tf.Variable(5.0, name="a")])
    assert list(map(parts, made)) == [[1, 1], [5, 5]]
    assert parts(twin := copy.deepcopy(made[0])) == [1, 1] and two.extended.variable_created_in_scope(twin)


def test_an_optimiser_written_with_extended(tf, two, call):
    v, slot = variable(tf, two, [1.0, 2.0]), variable(tf, two, [0.0, 0.0])

    def apply(strategy, gradient):
        (total,) = strategy.extended.batch_reduce_to("SUM", [(gradient, v)])
        assert len(strategy.experimental_local_results(total)) == 2
        strategy.extended.update(v, lambda own, g: own.assign_sub(slot.assign_add(g)), (total,))

    def step():
        with tf.GradientTape() as tape:
            loss = tf.nn.compute_average_loss(v * own_number(tf)) + tf.nn.scale_regularization_loss(v * v)
        replica(tf).merge_call(apply, (tape.gradient(loss, v),))

    call(lambda: two.run(step))
    assert parts(slot) == [[2.75, 4.75]] * 2 and parts(v) == [[-1.75, -2.75]] * 2
    assert two.extended.value_container(v.values[1]) is v


@pytest.mark.parametrize(
    ("rows", "batch", "count", "expected"),
    [(6, 4, 2, [[2, 2], [1, 1]]), (5, 4, 2, [[2, 2], [1, 0]]), (9, 7, 3, [[3, 3, 1], [1, 1, 0]])],
)
def test_batches_are_split(tf, rows, batch, count, expected):
    strategy = mirrored(tf, count)
    dataset = tf.data.Dataset.range(rows).map(lambda x: (x, {"twice": 2 * x})).batch(batch)
    distributed = strategy.experimental_distribute_dataset(dataset)
    assert [list(map(len, parts(x))) for x, _ in distributed] == expected

    @tf.function
    def total(source):
        result = tf.constant(0, tf.int64)
        for element in source:
            result += strategy.reduce("SUM", strategy.run(lambda x, y: x + y["twice"], element), 0)
        return result

    assert int(total(distributed)) == int(total(iter(distributed))) == 3 * sum(range(rows))
    assert parts(iter(distributed).get_next_as_optional().get_value()[0])[0] == list(range(expected[0][0]))


def test_sparse_and_ragged_batches_are_split(tf, two):
    rows = tf.ragged.constant([[1], [2, 3], [4]])
    dataset = tf.data.Dataset.from_tensor_slices((rows, rows.to_sparse())).batch(3)
    ragged, sparse = next(iter(two.experimental_distribute_dataset(dataset)))
    assert [x.to_list() for x in ragged.values] == [[[1], [2, 3]], [[4]]]
    assert [tf.sparse.to_dense(x).numpy().tolist() for x in sparse.values] == [[[1, 0], [2, 3]], [[4, 0]]]


@pytest.mark.parametrize(("drop", "last"), [(False, [[[4, 5], []]]), (True, [])])
def test_datasets_from_a_function(tf, two, drop, last):
    distributed = two.distribute_datasets_from_function(
        lambda context: tf.data.Dataset.range(6).batch(context.get_per_replica_batch_size(4), drop)
    )
    assert list(map(parts, distributed)) == [[[0, 1], [2, 3]], *last]


def model(tf):
    module = tf.Module()
    module.weight = tf.Variable(2.0)
    module.seen = tf.Variable(
        0.0, synchronization=tf.VariableSynchronization.ON_READ, aggregation=tf.VariableAggregation.SUM
    )
    module.scale = tf.function(lambda x: x * module.weight + module.seen, input_signature=[tf.TensorSpec([])])
    return module


def test_checkpoints_hold_plain_values(tf, two, tmp_path):
    with two.scope():
        saved, again = model(tf), model(tf)
    two.run(lambda: saved.seen.assign(own_number(tf)))
    saved.weight.assign(5.0)
    tf.train.Checkpoint(plain := model(tf)).read(tf.train.Checkpoint(saved).write(tmp_path / "a")).assert_consumed()
    tf.train.Checkpoint(again).read(tf.train.Checkpoint(plain).write(tmp_path / "b")).assert_consumed()
    assert (float(plain.seen), parts(again.seen), parts(again.weight)) == (3, [1.5, 1.5], [5, 5])


def test_saved_models_hold_plain_variables(tf, two, tmp_path):
    with two.scope():
        saved = model(tf)
    saved.double = tf.function(lambda x: x * saved.weight)
    two.run(lambda: saved.seen.assign(saved.double(own_number(tf))))
    assert float(saved.scale(1.0)) == 8
    tf.saved_model.save(saved, str(tmp_path))
    plain = tf.saved_model.load(str(tmp_path))
    assert float(plain.scale(1.0)) == 8 and float(plain.double(tf.constant(4.0))) == 8
    with two.scope():
        loaded = tf.saved_model.load(str(tmp_path))

    def gradient():
        with tf.GradientTape() as tape:
            result = loaded.double(own_number(tf))
        return tape.gradient(result, loaded.weight)

    assert parts(two.run(gradient)) == [1, 2] and parts(loaded.weight) == [2, 2]


def test_only_the_first_replica_records(tf, two, call, tmp_path):
    with tf.summary.create_file_writer(str(tmp_path)).as_default(step=0):
        assert parts(call(lambda: two.run(lambda: tf.summary.write("x", own_number(tf))))) == [True, False]


def test_a_generator_gives_each_replica_its_own_stream(tf, call):
    three = mirrored(tf, 3)
    with three.scope():
        generator = tf.random.Generator.from_seed(1)
    drawn = parts(call(lambda: three.run(lambda: generator.normal([]))))
    assert drawn == pytest.approx([-0.87930447, 0.02066157, -2.39775205], abs=1e-6)
    generator.uniform([2])
    assert parts(generator.state) == [[769, 0, 0]] * 3
