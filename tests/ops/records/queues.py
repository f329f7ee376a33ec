import numpy as np

from tests.ops.record import Call, Record, by_position

OPTIONS = {"differentiable": False, "looped": True}
RANKS = np.array([2, -1, 7, 0])


def record(name, function, samples=lambda a: [Call(a(4, 2))], dtypes=("float32",), **options):
    options.setdefault("large", lambda a: Call(a(2**12, 2**8)))
    return Record(name, samples, dtypes, function=function, **OPTIONS, **options)


def passing(make, give):
    """Options for a record that puts rows through a queue. `give(tf, queue, rows)` must leave it empty."""

    def function(tf, queue, rows):
        queue.enqueue_many([rows])
        return give(tf, queue, rows)

    return {"function": function, "setup": lambda tf, call: make(tf, call.arrays[0])}


def fifo(tf, rows):
    return tf.queue.FIFOQueue(-1, tf.constant(rows).dtype, [rows.shape[1:]])


def drained(tf, queue, rows):
    return queue.dequeue_many(tf.shape(rows)[0])


def one_by_one(tf, queue, rows):
    queue.enqueue([rows[0]])
    return queue.dequeue(), drained(tf, queue, rows)


def padded(tf, queue, short, long):
    queue.enqueue([short])
    queue.enqueue_many([long])
    return queue.dequeue_many(1 + tf.shape(long)[0])


def by_priority(tf, queue, ranks, values):
    queue.enqueue_many([ranks, values])
    return queue.dequeue_many(4)


def closing(tf, rows):
    """In a Session, since a queue can't be opened again."""
    queue = tf.queue.FIFOQueue(9, rows.dtype, [[2]])
    queue.enqueue_many([rows])
    queue.close()
    return queue.is_closed(), queue.dequeue_up_to(6)


def shuffled(tf, rows):
    attrs = {"component_types": [rows.dtype], "shapes": [[]], "seed": 3, "seed2": 4}
    queue = tf.queue.QueueBase([rows.dtype], [[]], None, tf.raw_ops.RandomShuffleQueueV2(**attrs))
    queue.enqueue_many([rows])
    return queue.dequeue_many(tf.size(rows))


def direct(name):
    """The op itself, on a queue that it leaves empty or refuses."""

    def function(tf, queue, rows):
        by_position(tf, name)(queue.queue_ref, [rows])
        return queue.dequeue_many(tf.size(rows) // 2)

    return {"function": function, "setup": lambda tf, call: tf.queue.FIFOQueue(-1, "float32", [[2]])}


def locked(tf, section, x):
    return section.execute(lambda: x * 2)


def taking_turns(tf, x):
    mutex = tf.raw_ops.MutexV2(shared_name="turns")
    for _ in range(2):
        tf.raw_ops.ConsumeMutexLock(mutex_lock=tf.raw_ops.MutexLock(mutex=mutex))
    return x


SIZELESS = {"large": lambda a: None}
RECORDS = [
    record("FIFOQueueV2", **passing(fifo, drained), dtypes=("float32", "string", "bool")),
    record("QueueDequeueV2", **passing(fifo, one_by_one)),
    record("QueueDequeueManyV2", **passing(fifo, drained), samples=lambda a: [Call(a(4)), Call(a(0, 2))]),
    record("QueueDequeueUpToV2", **passing(fifo, lambda tf, queue, rows: queue.dequeue_up_to(tf.shape(rows)[0]))),
    record("QueueSizeV2", **passing(fifo, lambda tf, queue, rows: (queue.size(), drained(tf, queue, rows)))),
    record("QueueIsClosedV2", **passing(fifo, lambda tf, queue, rows: (queue.is_closed(), drained(tf, queue, rows)))),
    record(
        "QueueEnqueueV2",
        **direct("QueueEnqueueV2"),
        samples=lambda a: [Call(a(2))],
        bad=lambda a: [Call(a(3))],
        **SIZELESS,
    ),
    record(
        "QueueEnqueueManyV2",
        **direct("QueueEnqueueManyV2"),
        bad=lambda a: [Call(a(2, 3)), Call(a())],
        large=lambda a: Call(a(2**12, 2)),
    ),
    record("QueueCloseV2", closing, session=True),
    record(
        "PaddingFIFOQueueV2",
        padded,
        lambda a: [Call(a(1, 3), a(2, 2, 1))],
        ("float32", "string"),
        setup=lambda tf, call: tf.queue.PaddingFIFOQueue(-1, tf.constant(call.arrays[0]).dtype, [[None, None]]),
        large=lambda a: Call(a(1, 20), a(2**12, 16, 16)),
    ),
    record(
        "PriorityQueueV2",
        by_priority,
        lambda a: [Call(RANKS, a(4, 2))],
        setup=lambda tf, call: tf.queue.PriorityQueue(4, ["float32"], [[2]]),
        **SIZELESS,
    ),
    record("RandomShuffleQueueV2", shuffled, lambda a: [Call(a(5000))], session=True),
    record("MutexV2", taking_turns, **SIZELESS),
    record("MutexLock", locked, setup=lambda tf, call: tf.CriticalSection(), **SIZELESS),
    record("ConsumeMutexLock", locked, setup=lambda tf, call: tf.CriticalSection(shared_name="consumed"), **SIZELESS),
]
