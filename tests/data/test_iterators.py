"""Datasets, iterators and optionals in functions and Sessions."""

import gc
import weakref

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.runtime.program import Program

D, Optional = tf.data.Dataset, tf.experimental.Optional


def values(iterable):
    return [np.asarray(x).tolist() for x in iterable]


def test_loops_over_datasets():
    total = tf.Variable(0, dtype=tf.int64)

    @tf.function
    def weighted(dataset):
        rows = tf.TensorArray(tf.int64, 0, dynamic_size=True)
        for index, (x, y) in enumerate(dataset):
            if x == 2:
                continue
            total.assign_add(x * y)
            rows = rows.write(index, x)
        return rows.stack()

    for size in (4, 5):
        assert values(weighted(D.zip(D.range(size), D.counter(10)))) == [0, 1, 0, 3, 4][:size]
    assert int(total) == 2 * (11 + 39) + 56
    assert weighted.experimental_get_tracing_count() == 1


def test_a_loop_that_ends_early_takes_no_more():
    @tf.function
    def until(iterator, limit):
        last = tf.constant(-1, tf.int64)
        for last in iterator:
            if last >= limit:
                break
        return last

    @tf.function
    def two(iterator):
        for _ in iterator:
            tf.autograph.experimental.set_loop_options(maximum_iterations=2)

    iterator = iter(D.range(10))
    assert [int(until(iterator, 2)), int(next(iterator))] == [2, 3]
    two(iterator)
    assert [int(next(iterator)), int(until(iterator, 99)), int(until(iterator, 99))] == [6, 9, -1]


def test_gradients_through_a_loop_over_a_dataset():
    weight = tf.Variable(2.0)

    @tf.function
    def slope(dataset):
        with tf.GradientTape() as tape:
            total = 0.0
            for x in dataset:
                total += x * weight * weight
        return tape.gradient(total, weight)

    assert float(slope(D.range(4, output_type=tf.float32))) == 24


def test_next_in_functions():
    captured = iter(D.range(3))
    step = tf.function(lambda: next(captured) * 10 + next(captured, tf.constant(7, tf.int64)))
    assert [int(step()), int(step())] == [1, 27]
    with pytest.raises(tf.errors.OutOfRangeError):
        step()


def test_datasets_from_symbolic_tensors():
    @tf.function(input_signature=[tf.TensorSpec([None]), tf.TensorSpec([], tf.int32)])
    def run(x, size):
        dataset = D.from_tensor_slices(x).map(lambda y: y + x[0]).batch(size)
        largest = dataset.reduce(0.0, lambda most, batch: tf.maximum(most, tf.reduce_sum(batch)))
        return dataset, iter(dataset), largest, dataset.cardinality(), dataset.take(1).get_single_element()

    dataset, iterator, *rest = run([1.0, 2.0, 3.0], 2)
    assert values(dataset) == values(iterator) == [[2, 3], [4]]
    assert values(rest) == [5, 2, [2, 3]]


def test_specs_as_signatures():
    spec = tf.TensorSpec([None], tf.int64)
    first = tf.function(lambda x: x.take(1).get_single_element(), input_signature=[tf.data.DatasetSpec(spec)])
    step = tf.function(lambda x: x.get_next_as_optional(), input_signature=[tf.data.IteratorSpec(spec)])
    assert values(first(D.range(4).batch(2, True))) == values(step(iter(D.range(4).batch(2))).get_value()) == [0, 1]
    with pytest.raises(TypeError):
        first(D.range(4))


def test_new_iterators_need_no_new_programs_and_are_not_kept(monkeypatch):
    @tf.function
    def step(iterator):
        return Optional.from_value({"loss": tf.reduce_sum(tf.cond(True, iterator.get_next, iterator.get_next))})

    dataset = D.range(8).batch(2)
    step(iter(dataset))
    monkeypatch.setattr(Program, "__init__", None)
    iterator = iter(dataset)
    assert [int(step(iterator).get_value()["loss"]) for _ in range(2)] == [1, 5]
    cursor = weakref.ref(iterator._cursor)
    del iterator
    gc.collect()
    assert cursor() is None


def test_several_steps_a_call_as_keras_makes_them():
    @tf.function(autograph=False)
    def steps(iterator):
        nothing = Optional.empty(None)

        def body(count, outputs, inputs):
            def run():
                results = Optional.from_value({"y": inputs.get_value() * 2})
                nothing._element_spec = results.element_spec
                return results

            def keep():
                outputs._element_spec = nothing._element_spec
                return outputs

            results = tf.cond(inputs.has_value(), run, keep)
            return count + 1, results, tf.cond(count + 1 < 3, iterator.get_next_as_optional, lambda: inputs)

        first = [tf.constant(0), nothing, iterator.get_next_as_optional()]
        last = tf.while_loop(lambda count, _, inputs: (count < 3) & inputs.has_value(), body, first)[1]
        last._element_spec = nothing.element_spec
        return last

    iterator = iter(D.range(5))
    assert [int(steps(iterator).get_value()["y"]) for _ in range(2)] == [4, 8]
    assert not steps(iterator).has_value()


@pytest.mark.parametrize("flag", [True, False])
def test_optionals_compile_through_branches_and_loops(flag):
    @tf.function(jit_compile=True)
    def run(flag, x):
        optional = tf.cond(flag, lambda: Optional.from_value((x, 3)), lambda: Optional.empty(spec))
        for _ in tf.range(3):
            if optional.has_value():
                y, n = optional.get_value()
                optional = Optional.from_value((y * 2, n))
        return optional

    spec = tf.TensorSpec([2]), tf.TensorSpec([], tf.int32)
    result = run(tf.constant(flag), tf.ones(2))
    assert bool(result.has_value()) == flag
    if flag:
        assert values(result.get_value()) == [[8, 8], 3]
    runner = run.get_concrete_function(tf.constant(flag), tf.ones(2))._runner
    assert len(runner._steps) == 1


def test_optionals_of_composites():
    ragged, rows = tf.ragged.constant([[1], []]), tf.TensorArray(tf.float32, 1).write(0, 2.0)
    made = tf.function(lambda r, a: Optional.from_value((r, None, D.range(2), a.write(0, 3.0))))(ragged, rows)
    r, none, dataset, array = tf.function(lambda x: x.get_value())(made)
    assert (r.to_list(), none, values(dataset), values(array.stack())) == ([[1], []], None, [0, 1], [3])


def test_iterators_in_sessions():
    v1 = tf.compat.v1
    with tf.Graph().as_default():
        limit, scale = v1.placeholder(tf.int64, []), tf.Variable(10, dtype=tf.int64)
        once = v1.data.Dataset.range(3).map(lambda x: -x).make_one_shot_iterator()
        again = v1.data.make_initializable_iterator(D.range(limit).map(lambda x: x * scale).prefetch(1))
        handle = v1.placeholder(tf.string, [])
        either = v1.data.Iterator.from_string_handle(handle, once.output_types, once.output_shapes).get_next()
        for dataset in (D.range(limit), D.range(3).map(lambda x: x * scale)):
            with pytest.raises(ValueError, match="one-shot"):
                v1.data.make_one_shot_iterator(dataset)
        for _ in range(2):
            with v1.Session() as session:
                with pytest.raises(tf.errors.FailedPreconditionError):
                    session.run(again.get_next())
                session.run(scale.initializer)
                session.run(again.initializer, {limit: 2})
                names = session.run([once.string_handle(), again.string_handle()])
                assert [session.run(either, {handle: name}) for name in names * 2] == [0, 0, -1, 10]
                with pytest.raises(tf.errors.OutOfRangeError):
                    session.run(again.get_next())


def test_generators():
    buffer = np.zeros(2, np.float32)

    def generate(count, word):
        for index in range(count):
            buffer[:] = index
            yield {"x": buffer, "word": word}, [[index], []]

    spec = {"x": tf.TensorSpec([2]), "word": tf.TensorSpec([], tf.string)}, tf.RaggedTensorSpec([2, None], tf.int32)
    dataset = D.range(2, 3).flat_map(lambda n: D.from_generator(generate, args=(n, "a"), output_signature=spec))
    dense, ragged = dataset.batch(2).get_single_element()
    assert values(dense.values()) == [[[0, 0], [1, 1]], [b"a", b"a"]]
    assert ragged.to_list() == [[[0], []], [[1], []]]
    older = D.from_generator(lambda: [(1, [2.5])], (tf.int64, tf.float32), ([], [None]))
    assert values(older.get_single_element()) == [1, [2.5]]


@pytest.mark.parametrize(("value", "dtype"), [(1.5, tf.int32), ([1, None], tf.float32), ("1", tf.int32)])
def test_what_a_generator_yields_is_not_forced_into_its_dtype(value, dtype):
    with pytest.raises(tf.errors.InvalidArgumentError, match="doesn't fit"):
        list(D.from_generator(lambda: [value], dtype))


def test_constructors_are_for_subclasses():
    class Three(D):
        element_spec = tf.TensorSpec([], tf.int64)

    variant = tf.data.experimental.to_variant(D.range(3))
    assert values(Three(variant).batch(2)) == [[0, 1], [2]]
    for make in (lambda: D(variant), tf.data.Iterator, tf.experimental.Optional):
        with pytest.raises(TypeError):
            make()


def test_long_chains_of_concatenation():
    dataset = one = D.range(1)
    for _ in range(300):
        dataset = one.concatenate(dataset).concatenate(one)
    assert len(values(dataset)) == len(dataset) == 601


def test_extension_types_as_elements():
    class Pair(tf.experimental.BatchableExtensionType):
        ids: tf.RaggedTensor
        weight: tf.Tensor

    pairs = D.from_tensor_slices(Pair(tf.ragged.constant([[[1]], [[2], []]]), [1.0, 2.0]))
    batch = pairs.map(lambda x: Pair(x.ids, x.weight * 2)).batch(2).get_single_element()
    assert (batch.ids.to_list(), values(batch.weight)) == ([[[1]], [[2], []]], [2, 4])


def test_numpy_elements_cannot_change_the_dataset():
    dataset = D.from_tensor_slices(np.zeros((2, 2)))
    with pytest.raises(ValueError, match="read-only"):
        next(dataset.as_numpy_iterator())[0] = 1


def test_options():
    first, second = tf.data.Options(), tf.data.Options()
    first.deterministic, first.autotune.cpu_budget, second.experimental_deterministic = True, 3, False

    def merged():
        options = D.zip(D.range(1).with_options(first), D.range(1)).batch(1).with_options(second).options()
        assert options == first.merge(second) and (options.deterministic, options.autotune.cpu_budget) == (False, 3)
        with pytest.raises(ValueError):
            options.autotune.enabled = True

    merged()
    tf.function(merged, autograph=False)()
    with pytest.raises(AttributeError):
        first.determinstic = True
    with pytest.raises(TypeError):
        first.deterministic = "no"


def test_fingerprints():
    def fingerprint(size=3, step=1.0, data="a"):
        return int(D.zip(D.range(size), D.from_tensors(data)).map(lambda x, y: step).cache().fingerprint())

    assert len({fingerprint(), fingerprint(), fingerprint(4), fingerprint(step=2.0), fingerprint(data="b")}) == 4
    with pytest.raises(tf.errors.InvalidArgumentError, match="no fingerprint"):
        fingerprint(step=tf.Variable(1.0))


@pytest.mark.parametrize("initial", [None, [0.8, 0.2]])
@pytest.mark.parametrize("target", [[0.5, 0.5], [0.0, 1.0]])
def test_rejection_resampling(initial, target):
    dataset = D.range(2500).rejection_resample(lambda x: tf.cast(x % 5 == 0, tf.int32), target, initial, seed=1)
    classes, elements = next(iter(dataset.batch(9999)))
    assert values(classes) == values(elements % 5 == 0)
    assert np.mean(classes) == pytest.approx(target[1], abs=0.05)


def test_listing_files(tmp_path):
    names = [tmp_path / f"{index}.txt" for index in range(9)]
    for name in names:
        name.touch()
    in_order = values(D.list_files(tmp_path / "*.txt", shuffle=False))
    assert in_order == list(map(bytes, names))
    assert sorted(shuffled := values(D.list_files([str(tmp_path / "*")], seed=1))) == in_order != shuffled
