"""What can be seen of blocks and threads: effects, errors, order, memory, forks and Ctrl-C."""

import _thread
import contextlib
import gc
import itertools
import os
import threading
import time
import tracemalloc

import numpy as np
import pytest

import thalweg as tf
from thalweg._engine.base import settings
from thalweg._engine.pipelines import ahead
from thalweg._engine.pipelines.callback import Callback

D, AUTOTUNE = tf.data.Dataset, tf.data.AUTOTUNE


def values(iterable):
    return [np.asarray(x).tolist() for x in iterable]


def in_python(function):
    """A map function that calls Python on an int64 scalar, and passes it on."""
    return lambda x: tf.numpy_function(lambda x: (function(x), x)[1], [x], tf.int64)


def soon(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "thalweg-data"]


def test_pure_functions_are_traced_once_and_run_on_blocks(monkeypatch):
    traces = []

    def function(x):
        traces.append(x)
        if x % 2 == 0:
            x = -x
        return x

    monkeypatch.setattr(Callback, "__call__", None)
    dataset = D.range(9000).map(function).filter(lambda x: x > 0).batch(9000)
    assert values(dataset) == values(dataset) == [list(range(1, 9000, 2))]
    assert len(traces) == 1


def test_unseeded_draws_and_checks_run_on_blocks_too(monkeypatch):
    def function(x):
        tf.debugging.assert_non_negative(x)
        return tf.random.uniform([], dtype=tf.float64)

    monkeypatch.setattr(Callback, "__call__", None)
    assert len(set(values(D.range(50).map(function)))) == 50
    monkeypatch.undo()
    assert len(values(D.range(-7, 9).map(function).ignore_errors())) == 9


@pytest.mark.parametrize("calls", [None, 2])
def test_errors_come_at_their_elements(calls):
    iterator, seen = iter(D.range(9).map(lambda x: 12 // (x % 4 - 2), calls).prefetch(2)), []
    for _ in range(9):
        try:
            seen.append(int(next(iterator)))
        except tf.errors.InvalidArgumentError:
            seen.append(None)
    assert seen == [-6, -12, None, 12, -6, -12, None, 12, -6]


def test_effects_and_reads_are_never_early():
    count, scale = tf.Variable(0), tf.Variable(1, dtype=tf.int64)
    dataset = D.range(99).map(lambda x: (count.assign_add(1), x)[1]).map(lambda x: x * scale).map(lambda x: x + 1)
    iterator = iter(D.zip(dataset, D.range(99)).shuffle(1).take(50).batch(2).repeat())
    for step in range(1, 4):
        scale.assign(step)
        batch, index = next(iterator)
        assert values(batch) == values(index * step + 1) and int(count) == 2 * step


def test_a_function_cannot_end_the_dataset():
    other = iter(D.range(2))
    with pytest.raises(tf.errors.InvalidArgumentError):
        list(D.range(5).map(lambda x: other.get_next()))


def test_prefetch_reads_just_so_far_ahead_and_stops_when_dropped():
    seen, before = [], set(workers())
    iterator = iter(D.range(99).map(in_python(seen.append), 1).take(-1).prefetch(3))
    next(iterator)
    assert soon(lambda: len(seen) == 5) and set(workers()) - before
    time.sleep(0.02)
    assert len(seen) == 5
    del iterator
    assert soon(lambda: set(workers()) <= before)


def with_options(dataset, **settings):
    options = tf.data.Options()
    for path, value in settings.items():
        *group, name = path.split("__")
        setattr(getattr(options, *group) if group else options, name, value)
    return dataset.with_options(options)


PARALLEL = {
    "map": lambda function, calls: D.range(4).map(function, calls),
    "interleave": lambda function, calls: D.range(4).interleave(lambda x: D.from_tensors(x).map(function), 4, 1, calls),
}


@pytest.mark.parametrize("kind", PARALLEL)
def test_calls_overlap_but_keep_their_order(kind):
    barrier = threading.Barrier(4, timeout=10)
    assert values(PARALLEL[kind](in_python(lambda x: barrier.wait()), 4)) == [0, 1, 2, 3]
    tuned = PARALLEL[kind](in_python(lambda x: barrier.wait()), AUTOTUNE)
    assert values(with_options(tuned, autotune__enabled=False, autotune__cpu_budget=4)) == [0, 1, 2, 3]


@pytest.mark.parametrize("kind", PARALLEL)
def test_a_slow_element_is_passed_if_order_is_free(kind):
    passed = threading.Event()
    iterator = iter(with_options(PARALLEL[kind](in_python(lambda x: x or passed.wait(10)), 4), deterministic=False))
    assert sorted(values(itertools.islice(iterator, 3))) == [1, 2, 3]
    passed.set()
    assert values(iterator) == [0]


@pytest.mark.parametrize("kind", PARALLEL)
def test_threading_options(kind):
    lock, alone = threading.Lock(), []

    def work(x):
        alone.append(lock.acquire(blocking=False) and settings.THREAD.alone)
        time.sleep(0.005)
        lock.release()

    limits = {"threading__private_threadpool_size": 1, "threading__max_intra_op_parallelism": 1}
    values(with_options(PARALLEL[kind](in_python(work), 4), **limits))
    assert alone == [True] * 4


def test_autotune_starts_threads_for_slow_work():
    threads = []
    slow = in_python(lambda x: (time.sleep(0.002), threads.append(threading.current_thread())))
    assert values(D.range(9).map(slow, AUTOTUNE)) == list(range(9))
    assert threads[0] is threading.current_thread() is not threads[-1]


def test_a_slow_map_gets_threads_unasked_if_nobody_could_tell(monkeypatch):
    monkeypatch.setattr(ahead, "_WORTH_A_THREAD", -1)
    monkeypatch.setattr(settings, "cores", lambda: 2)

    def has_threads(dataset):
        before, iterator = set(workers()), iter(dataset)
        assert values(itertools.islice(iterator, 5)) == [list(range(x)) for x in range(5)]
        return bool(set(workers()) - before)

    assert has_threads(D.range(99).map(tf.range))
    assert not has_threads(D.range(99).map(tf.range, synchronous=True))
    assert not has_threads(D.from_generator(itertools.count, tf.int64, []).take(99).map(tf.range))
    assert not has_threads(D.range(1).flat_map(lambda _: D.from_generator(itertools.count, tf.int64, [])).map(tf.range))


def test_threads_can_share_an_iterator():
    iterator, found = iter(D.range(3000).map(lambda x: x + 1).prefetch(9)), []
    threads = [threading.Thread(target=lambda: found.extend(values(iterator))) for _ in range(3)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert sorted(found) == list(range(1, 3001))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_both_sides_of_a_fork_go_on():
    slow = in_python(lambda x: time.sleep(0.001))
    iterator = iter(D.range(3).interleave(lambda x: D.range(9).map(slow, 2), 3, 9, 2).prefetch(4))
    next(iterator)
    child = os.fork()
    try:
        is_right = values(iterator) == (list(range(9)) * 3)[1:]
    finally:
        if not child:
            os._exit(0 if locals().get("is_right") else 1)
    assert is_right and os.waitpid(child, 0)[1] == 0


def test_ctrl_c_ends_a_wait_and_loses_nothing():
    released = threading.Event()
    stuck = in_python(lambda x: x or (_thread.interrupt_main(), released.wait(10)))
    iterator = iter(D.range(3).map(stuck).prefetch(1))
    with pytest.raises(KeyboardInterrupt):
        next(iterator)
    released.set()
    assert values(iterator) == [0, 1, 2]


def test_memory_does_not_grow_with_the_stream():
    def peak(count):
        rows = D.range(count).map(lambda x: tf.fill([4096], tf.cast(x, tf.float32)))
        dataset = rows.shuffle(300).batch(10).map(lambda x: x + 1, 2).prefetch(4)
        tracemalloc.start()
        try:
            assert sum(len(batch) for batch in dataset) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20_000) < 2**26  # of 328 MB


@pytest.mark.parametrize(
    ("batch", "function"),
    [
        (32, lambda ids, size: tf.gather(tf.zeros([2, 5000]), ids % 2)),
        (32, lambda ids, size: tf.reduce_max(tf.one_hot(ids, 5000))),
        (None, lambda x, size: tf.zeros([size], tf.int64) + x),
        (None, lambda x, size: tf.strings.as_string(x, width=640_000)),
    ],
)
def test_results_of_unknown_size_come_in_small_blocks(monkeypatch, batch, function):
    sizes, size = [], tf.constant(80_000)  # each element makes 640 kB
    monkeypatch.setattr(Callback, "at_once", lambda self, block, run: sizes.append(block.size))
    next(iter((D.range(2048).batch(batch) if batch else D.range(64)).map(lambda x: function(x, size))))
    assert max(sizes) <= 4


def fails_at_two(x):
    return 1 // (x - 2)


@pytest.mark.parametrize(
    "then",
    [
        lambda d: d.map(fails_at_two),
        lambda d: d.map(fails_at_two, 2).prefetch(2).ignore_errors(),
        lambda d: d.filter(lambda x: fails_at_two(x) > -9).prefetch(2),
        lambda d: d.map(in_python(lambda x: fails_at_two(int(x))), 2),
        lambda d: D.zip(d.map(fails_at_two), d.map(fails_at_two).prefetch(1)),
        lambda d: d.map(tf.range).batch(2).prefetch(2),
    ],
)
def test_threads_end_after_an_error_with_no_garbage_collection(then):
    dataset, before = then(D.range(99).map(in_python(int), 2)), set(workers())
    gc.disable()
    try:
        with contextlib.suppress(tf.errors.OpError):
            list(dataset.take(5))
        assert soon(lambda: before.issuperset(workers()))
    finally:
        gc.enable()


@pytest.mark.parametrize("ordered", [True, False])
def test_a_step_that_never_ends_is_abandoned_with_its_iterator(ordered):
    def barren(x):
        return D.counter().filter(lambda x: x < 0).prefetch(1)

    before = set(workers())
    iterator = iter(D.range(1).concatenate(D.range(2).interleave(barren, 2, 1, 2, ordered)).prefetch(2))
    next(iterator)
    assert soon(lambda: len(set(workers()) - before) == 5)
    del iterator
    assert soon(lambda: before.issuperset(workers()))
