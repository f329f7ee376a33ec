import _thread
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import thalweg as tf

WAYS = pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
PATIENCE = 30


@pytest.fixture
def start():
    pool = ThreadPoolExecutor(4)
    yield pool.submit
    pool.shutdown(wait=False)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def waiting(queue):
    inner = queue.queue_ref._array.item()
    return len(inner._readers) + len(inner._writers)


@WAYS
def test_batches_larger_than_the_capacity_pass_whole(wrap, start):
    queue = tf.queue.FIFOQueue(2, tf.int32, [()])
    put = wrap(lambda first: queue.enqueue_many([first + tf.range(10)]))
    writers = [start(put, tf.constant(first)) for first in (0, 10)]
    got = wrap(lambda: queue.dequeue_many(20))().numpy().tolist()
    assert got in ([*range(20)], [*range(10, 20), *range(10)])
    assert [writer.exception(PATIENCE) for writer in writers] == [None, None]


def test_a_waiting_function_holds_no_variable(start):
    queue, total = tf.queue.FIFOQueue(1, tf.int32, [()]), tf.Variable(0)

    @tf.function
    def consume():
        for _ in tf.range(2):
            total.assign_add(1)
            total.assign_add(queue.dequeue())
        return total.read_value()

    result = start(consume)
    for _ in range(2):
        until(lambda: waiting(queue) and not queue.size())
        total.assign_add(100)
        queue.enqueue(10)
        until(lambda: not queue.queue_ref._array.item()._elements)
    assert result.result(PATIENCE) == 222


@pytest.mark.parametrize("cancel", [False, True])
def test_closing_with_a_writer_waiting(cancel, start):
    queue = tf.queue.FIFOQueue(1, tf.int32, [()])
    writer = start(queue.enqueue_many, [[1, 2, 3]])
    until(lambda: waiting(queue))
    queue.close(cancel)
    assert queue.dequeue_up_to(5).numpy().tolist() == ([1] if cancel else [1, 2, 3])
    assert isinstance(writer.exception(PATIENCE), tf.errors.CancelledError) == cancel


def test_a_shuffling_queue_keeps_its_reserve_until_it_is_closed(start):
    queue = tf.queue.RandomShuffleQueue(9, 2, tf.int32, [()])
    queue.enqueue_many([[1, 2, 3]])
    reader = start(queue.dequeue_many, 3)
    until(lambda: waiting(queue))
    assert queue.size() == 2 and not reader.done()
    queue.close()
    assert sorted(reader.result(PATIENCE).numpy()) == [1, 2, 3]


@WAYS
def test_an_interrupted_reader_loses_nothing(wrap):
    queue = tf.queue.FIFOQueue(3, tf.int32, [()])
    queue.enqueue(1)
    threading.Thread(target=lambda: (until(lambda: waiting(queue)), _thread.interrupt_main())).start()
    with pytest.raises(KeyboardInterrupt):
        wrap(lambda: queue.dequeue_many(2))()
    assert queue.size() == 1 and queue.dequeue() == 1


def test_sessions_have_their_own_queues_and_closing_one_ends_its_waits(start):
    with tf.Graph().as_default() as graph:
        queue = tf.compat.v1.FIFOQueue(1, tf.int32, [()])
        put, take, size = queue.enqueue(7), queue.dequeue_many(2), queue.size()
    first, second = (tf.compat.v1.Session(graph=graph) for _ in range(2))
    readers = [start(session.run, take) for session in (first, second)]
    for session in (first, first, second):
        session.run(put)
    assert readers[0].result(PATIENCE).tolist() == [7, 7] and take.shape == [2]
    until(lambda: not second.run(size))
    second.close()
    assert isinstance(readers[1].exception(PATIENCE), tf.errors.CancelledError)


@WAYS
def test_a_critical_section_loses_no_update(wrap, start):
    section, count = tf.CriticalSection(), tf.Variable(0)

    def slowly():
        value = count.read_value()
        tf.py_function(lambda: time.sleep(0.001), [], [])
        return count.assign(value + 1)

    step = wrap(lambda: section.execute(slowly))
    results = [start(step) for _ in range(20)]
    assert sorted(int(result.result(PATIENCE)) for result in results) == [*range(1, 21)]


@WAYS
def test_a_failure_frees_the_critical_section(wrap, start):
    section = tf.CriticalSection()
    pick = wrap(lambda index: section.execute(lambda: tf.gather([1, 2], index)))
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        pick(tf.constant(2))
    assert start(pick, tf.constant(1)).result(PATIENCE) == 2 and caught.traceback
