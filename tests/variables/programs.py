"""Programs that take the library as `tf`, so that the conformance tests can run them on TensorFlow too."""

import numpy as np


def methods(tf):
    v, seen = tf.Variable([[8.0, 4.0], [2.0, 1.0]]), []
    for name in ("update", "add", "sub", "mul", "div", "min", "max"):
        rows = tf.IndexedSlices(tf.constant([[2.0, len(seen) + 1], [4.0, 2.0]]), tf.constant([1, 1]))
        seen.append(getattr(v, f"scatter_{name}")(rows).numpy())
    for name in ("update", "add", "sub", "min", "max"):
        seen.append(getattr(v, f"scatter_nd_{name}")([[0, 1]], [len(seen) % 3]).numpy())
    seen.append(v.batch_scatter_update(tf.IndexedSlices([[5.0], [6.0]], [[1], [0]])).numpy())
    v.load(np.eye(2))
    count = tf.Variable(0)
    return [*seen, v.numpy(), count.count_up_to(1), count.numpy(), v.is_initialized(), v.initializer is None]


def gathering(tf):
    v = tf.Variable([[1.0, 2.0], [3.0, 4.0]])

    def gradient():
        with tf.GradientTape() as tape:
            y = tf.reduce_sum(v.gather_nd([[1, 0], [1, 0]]) ** 2) + tf.reduce_sum(v.sparse_read([[0]]))
        return tf.convert_to_tensor(tape.gradient(y, v))

    return [gradient(), tf.function(gradient)()]


def creators(tf):
    seen = []

    def creator(tag):
        def create(next_creator, **arguments):
            seen.append((tag, arguments["name"], arguments.get("extra")))
            return next_creator(**arguments | {"name": tag})

        return create

    with tf.variable_creator_scope(creator("outer")), tf.variable_creator_scope(creator("inner")):
        made = [tf.Variable(1.0, name="v", extra=3), tf.compat.v1.get_variable("w", [2])]
    with tf.variable_creator_scope(lambda next_creator, initial_value, **arguments: initial_value):
        replaced = tf.Variable(7)
    return [repr(seen), *(v.name for v in (*made, tf.Variable(1.0))), replaced]


def protos(tf):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        v = v1.Variable([1.0, 2.0], name="a/v", trainable=False, use_resource=True)
        v._set_save_slice_info(tf.Variable.SaveSliceInfo("a/whole", [4], [2], [2]))
        saved, outside = v.to_proto(), v.to_proto("b")
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph.as_graph_def(), name="in")
        copy = tf.Variable(variable_def=saved, import_scope="in")
        session.run(copy.initializer)
        info, values = copy._save_slice_info, session.run(v1.scatter_mul(copy, [1], [3.0]))
        again = tf.Variable.SaveSliceInfo.from_spec(info.spec)
        names = copy.name, copy.to_proto("in").variable_name, info.full_name, info.spec
        return [*names, again.var_offset, copy.trainable, values, outside is None, len(v1.global_variables())]


def queues(tf):
    named = tf.queue.FIFOQueue(3, [tf.int32, tf.string], names=["n", "s"])
    named.enqueue({"n": [1, 2], "s": "a"})
    shuffling = tf.queue.RandomShuffleQueue(9, 2, tf.int32, [()], seed=3)
    shuffling.enqueue_many([list(range(9))])
    pair = [tf.queue.FIFOQueue(3, tf.int32, [()]) for _ in range(2)]

    @tf.function
    def fill(index):
        for i in tf.range(3):
            tf.queue.QueueBase.from_list(index, pair).enqueue(i)
        return pair[1].dequeue_many(2)

    first = shuffling.dequeue_many(7)
    shuffling.close()
    return [*named.dequeue().values(), first, shuffling.dequeue_up_to(5), fill(tf.constant(1)), pair[0].size()]


def critical_sections(tf):
    section, v = tf.CriticalSection(), tf.Variable(1.0)

    def step():
        return section.execute(lambda: v.assign_add(1.0))

    results = [step(), tf.function(step)(), tf.function(lambda: [step(), step()])()[1]]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        section, v = tf.CriticalSection(name="section"), tf.Variable(1.0)
        session.run(v.initializer)
        stepped = step()
        return [*results, section.name, session.run(stepped), session.run(stepped)]


def _closed(tf):
    queue = tf.queue.FIFOQueue(3, tf.int32, [()])
    queue.enqueue(1)
    queue.close()
    return queue


def _contested(tf):
    v, sections = tf.Variable(1.0), [tf.CriticalSection(), tf.CriticalSection()]
    tf.function(lambda: [section.execute(lambda: v.assign_add(1.0)) for section in sections])()


def _reentered(tf):
    section = tf.CriticalSection()
    section.execute(lambda: section.execute(lambda: 1))


def _shared_otherwise(tf):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        for capacity in (1, 2):
            session.run(tf.queue.FIFOQueue(capacity, tf.int32, shared_name="q").size())


PROGRAMS = {f.__name__: f for f in (methods, gathering, creators, protos, queues, critical_sections)}
REFUSALS = {
    "limit": ("OutOfRangeError", lambda tf: tf.Variable(2).count_up_to(2)),
    "zero": ("InvalidArgumentError", lambda tf: tf.Variable([4]).scatter_div(tf.IndexedSlices([0], [0]))),
    "not slices": ("TypeError", lambda tf: tf.Variable([4]).scatter_mul([1])),
    "op": ("AttributeError", lambda tf: tf.Variable(1).op),
    "to_proto": ("RuntimeError", lambda tf: tf.Variable(1).to_proto()),
    "closed": ("CancelledError", lambda tf: _closed(tf).enqueue(1)),
    "too few": ("OutOfRangeError", lambda tf: _closed(tf).dequeue_many(2)),
    "negative": ("InvalidArgumentError", lambda tf: _closed(tf).dequeue_many(-1)),
    "no shapes": ("InvalidArgumentError", lambda tf: tf.queue.FIFOQueue(1, tf.int32).dequeue_many(1)),
    "open shape": ("ValueError", lambda tf: tf.queue.FIFOQueue(1, tf.int32, [[None]])),
    "wrong shape": ("ValueError", lambda tf: _closed(tf).enqueue([[1]])),
    "no names": ("ValueError", lambda tf: _closed(tf).enqueue({"a": 1})),
    "not a queue": ("InvalidArgumentError", lambda tf: tf.raw_ops.QueueSizeV2(handle=tf.Variable(1).handle)),
    "shared otherwise": ("InvalidArgumentError", _shared_otherwise),
    "contested": ("ValueError", _contested),
    "reentered": ("ValueError", _reentered),
}


def run(tf, name):
    """A program's results as Python values."""
    return [np.asarray(x).tolist() for x in PROGRAMS[name](tf)]
