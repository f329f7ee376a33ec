"""What logging a scalar costs the training thread, and how fast a queue is delivered to SQLite."""

import contextlib
import logging
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path

import thalweg as tf
from thalweg import runs

CALLS, ROUNDS = 1000, 30


def microseconds(call):
    """The median time of a call: by the clock, and of this thread on a CPU."""

    def timed():
        clock, cpu = time.perf_counter(), time.thread_time()
        for step in range(CALLS):
            call(step)
        return time.perf_counter() - clock, time.thread_time() - cpu

    return [statistics.median(seconds) / CALLS * 1e6 for seconds in zip(*[timed() for _ in range(ROUNDS)])]


def report(run, state):
    loss, count = tf.constant(0.5), tf.constant(1, tf.int64)
    traced = tf.function(lambda loss, count: tf.summary.scalar("traced", loss, count))
    ways = {
        "Run.log": lambda step: run.log({"direct": 0.5}, step),
        "tf.summary.scalar": lambda step: tf.summary.scalar("eager", loss, step),
        "a tf.function of that alone": lambda step: traced(loss, count),
    }
    for name, call in ways.items():
        clock, cpu = microseconds(call)
        print(f"{name}, database {state}: {clock:.1f} us, of which {cpu:.1f} on a CPU")
    return len(ways) * CALLS * ROUNDS


def main():
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, runs.Run(database=(path := Path(folder, "runs.db"))) as run:
        assert run.sync()
        report(run, "up")
        assert run.sync()
        with contextlib.closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN EXCLUSIVE")
            waiting = report(run, "locked")
        start = time.perf_counter()
        assert run.sync()
        print(f"Delivery: {waiting / (time.perf_counter() - start):,.0f} events a second")


if __name__ == "__main__":
    main()
