"""Programs that Thalweg and TensorFlow should both trace, with the results that they give eagerly."""

import functools

import numpy as np


def programs(tf):
    """Each program by name. It takes a float32 matrix with three columns, and an int32 scalar."""

    def branches(x, n):
        if n > 3:
            y, label = x * 2, 1
        elif n > 0 and not tf.reduce_sum(x) < 0:
            y, label = -x, 2
        else:
            y, label = x, 3
        return y, tf.convert_to_tensor(label), x if n == 2 or n == 5 else x + 1

    def early_returns(x, n):
        if n == 0:
            return x
        y = x + 1
        if n > 3:
            return y * y
        return y

    def return_from_loop(x, n):
        for row in x:
            if row[0] > tf.cast(n, tf.float32):
                return row
        return tf.zeros([3])

    def break_and_continue(x, n):
        total = tf.constant(0)
        for i in tf.range(n * 3):
            if i % 2 == 0:
                continue
            if i > 8:
                break
            total += i
        return total

    def collatz(x, n):
        n, steps = n + 5, tf.constant(0)
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        return steps

    def ranges(x, n):
        total = tf.constant(0.0)
        for i in range(n):
            total += tf.cast(i, tf.float32)
        for j in tf.range(10, n, -3):
            total += tf.cast(j, tf.float32)
        for t in tf.range(0.0, 1.0, 0.25):
            total += t
        return total

    def recurrence(x, n):
        states, state = tf.TensorArray(tf.float32, size=tf.shape(x)[0]), tf.zeros([3])
        for i in tf.range(tf.shape(x)[0]):
            state = tf.tanh(state + x[i])
            states = states.write(i, state)
        return states.stack()

    def gradient(x, n):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y, i = x, tf.constant(0)
            while i < n:
                y = tf.sin(y) if i % 2 == 0 else y * 1.5
                i += 1
        return tape.gradient(y, x)

    def growing(x, n):
        found = tf.zeros([0])
        for _ in tf.range(n):
            tf.autograph.experimental.set_loop_options(shape_invariants=[(found, tf.TensorShape([None]))])
            found = tf.concat([found, x[0]], 0)
        return found

    def first_set_in_loop(x, n):
        for i in tf.range(n + 1):
            last = x * tf.cast(i, tf.float32)
        return last

    def nests_and_attributes(x, n):
        holder, table = functools.partial(print), {"sum": x, "pair": (n, n)}
        holder.count = n
        for i in tf.range(n):
            holder.count += i
            table["sum"] += x
            if i > 1:
                table["pair"] = (table["pair"][1], i)
        return holder.count, table

    def python_lists_with_zip(x, n):
        scales, found = [2.0, 3.0], []
        for i, (a, b) in enumerate(zip(tf.constant([1.0, 2.0]), tf.constant([5.0, 7.0]))):
            found.append(scales[i] * a + b)
        return tf.stack(found)

    def callbacks(x, n):
        def clip(row):
            if row[0] > 2:
                row = -row
            return row

        return tf.map_fn(clip, x), tf.cond(n > 1, lambda: n if n > 3 else -n, lambda: n)

    return {name: value for name, value in locals().items() if name != "tf"}


def results(tf, name, shape=None):
    """The program's results for several inputs: traced for a matrix of this shape, or else eager."""
    program, x = programs(tf)[name], tf.constant(np.arange(12, dtype=np.float32).reshape(4, 3) / 2)
    if shape:
        program = tf.function(program, [tf.TensorSpec(shape), tf.TensorSpec([], tf.int32)])
    return [y.numpy() for n in (0, 2, 5) for y in tf.nest.flatten(program(x, tf.constant(n)))]
