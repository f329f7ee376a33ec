"""Times every op record beside TensorFlow: small and large, eager and in a `tf.function`.

    python -m benchmarks.sweep [NAME...]

The small call is the record's first sample. Answers are checked before anything is timed, so records whose answers
differ from TensorFlow's on purpose are left out. A record that needs a Session is timed there, as a function.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np

from benchmarks import frameworks, measure
from tests.ops.record import Call, Maker, all_records, assert_same, by_keyword, constants, session_run

COLUMNS = ("small eager", "small function", "large eager", "large function")
_UNTIMED = {"OneShotIterator", "QueueCloseV2", "RandomShuffleQueueV2", "CountUpTo"}  # they use up their state
_LARGE = 2**20  # elements
_WARM_CALLS = 70  # enough for an eager call to have its plan
_SETTLE = 0.002  # seconds for the other library's threads to stop spinning


def large_call(record):
    """The record's own large call, or its first sample with the longest leading axis repeated."""
    maker = Maker(record.dtypes[0])
    if record.large:
        return record.large(maker)
    sample = record.samples(maker)[0]
    largest = max(sample.arrays, key=lambda x: (x.ndim, x.size), default=np.zeros(()))
    if not largest.ndim or not largest.size:
        raise ValueError("The first sample can't be enlarged. Give the record a `large` call.")
    times = _LARGE // largest.size // (16 if largest.dtype == object else 1)
    alike = [x.ndim and len(x) == len(largest) and (x.ndim == largest.ndim or x.ndim == 1) for x in sample.arrays]
    args, kwargs = sample.filled(np.concatenate([x] * times) if a else x for x, a in zip(sample.arrays, alike))
    return Call(*args, **kwargs)


def seconds(tf, record, call, compiled, duration):
    """The median time of one call."""
    tensors = constants(tf, call)
    if record.session:
        function, args, kwargs = session_run(tf, record, call, tensors), (), {}
    elif compiled:
        function, args, kwargs = tf.function(record.bind(tf, call), autograph=False), tensors, {}
    else:
        function, (args, kwargs) = record.callable(tf, call), call.filled(tensors)
        if record.name[0].isupper() and not record.function:  # as users call a raw op, with no wrapper's time
            function, args, kwargs = getattr(tf.raw_ops, record.name), (), by_keyword(record.name, args) | kwargs
    time.sleep(_SETTLE)
    deadline = time.perf_counter() + duration
    for _ in range(_WARM_CALLS):
        if time.perf_counter() < deadline:
            function(*args, **kwargs)
    return measure.median_seconds(lambda: function(*args, **kwargs), duration / 4, duration, at_least=5)


def measured(libraries, record, sizes, duration):
    """For each column, our time and TensorFlow's."""
    row = {}
    for size in sizes:
        call = large_call(record) if size == "large" else record.samples(Maker(record.dtypes[0]))[0]
        if call is None:  # the op has no size
            continue
        ours, theirs = (record.bind(tf, call)(*constants(tf, call)) for tf in libraries)
        assert_same(ours, theirs, record.name, 100 * record.slack)
        for way in ("eager", "function")[record.session :]:
            row[f"{size} {way}"] = [seconds(tf, record, call, way == "function", duration) for tf in libraries]
    return row


def _cell(times):
    return f"{times[0] * 1e6:>11.1f} us {times[1] / times[0]:>7.2f}x" if times else " " * 23


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="the records to time; by default, all")
    parser.add_argument("--seconds", type=float, default=0.02, help="how long to time each call for")
    parser.add_argument("--sizes", nargs="+", choices=("small", "large"), default=("small", "large"))
    parser.add_argument("--json", type=Path, help="a file for all the times")
    options = parser.parse_args()
    libraries = [frameworks.load(name) for name in (frameworks.THALWEG, frameworks.TENSORFLOW)]
    rows, failures = {}, 0
    print(f"{'':<36}" + "".join(f"{column:>23}" for column in COLUMNS))
    for record in all_records() + all_records(session=True):
        if record.differs or record.name in _UNTIMED or (options.names and record.name not in options.names):
            continue
        try:
            row = measured(libraries, record, options.sizes, options.seconds)
            rows[record.name + "'" * sum(name.rstrip("'") == record.name for name in rows)] = row
            print(f"{record.name:<36.36}" + "".join(_cell(row.get(column)) for column in COLUMNS), flush=True)
        except Exception as error:
            failures += 1
            print(f"{record.name:<36.36} FAILED: {' '.join(str(error).split())[:200]}", flush=True)
    for column in COLUMNS:
        ratios = {name: row[column][1] / row[column][0] for name, row in rows.items() if column in row}
        slow = ", ".join(f"{name} {ratio:.2f}x" for name, ratio in ratios.items() if ratio < 1 / 3)
        mean = statistics.geometric_mean(ratios.values() or [1])
        print(f"{column}: a geometric mean of {mean:.2f}x over {len(ratios)}. Over 3 times slower: {slow or 'none'}")
    if options.json:
        options.json.write_text(json.dumps(rows))
    return int(failures > 0)


if __name__ == "__main__":
    raise SystemExit(main())
