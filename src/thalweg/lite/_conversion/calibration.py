"""Finds the range of each float value, by running the float model on a representative data set."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from thalweg._engine.base.arrays import Array
from thalweg._engine.formats import tflite
from thalweg._engine.lite.machine import Machine, Runner
from thalweg.lite._conversion.steps import Value
from thalweg.lite._conversion.translation import Entry
from thalweg.lite._conversion.writing import numbered, to_model


def _arguments(entry: Entry, sample: Any) -> list[Array]:
    if isinstance(sample, Mapping) and sample.keys() == set(entry.inputs):
        sample = [sample[name] for name in entry.inputs]
    if not isinstance(sample, list | tuple) or len(sample) != len(entry.inputs):
        raise ValueError(f"A representative sample must be a list or dictionary of the inputs {entry.inputs}.")
    arrays = list(map(np.asarray, sample))
    for name, x, array in zip(entry.inputs, entry.body.inputs, arrays):
        if array.dtype != x.dtype or not x.shape.is_compatible_with(array.shape):
            raise ValueError(
                f"The input {name!r} is {x.dtype} of shape {x.shape}, but a representative sample gives "
                f"{array.dtype} of shape {array.shape}."
            )
    return arrays


def calibrate(entries: Mapping[str, Entry], samples: Iterable[Any]) -> dict[Value, tuple[float, float]]:
    """Each value's least and greatest element. With several signatures, a sample is a pair of a key and the inputs."""
    model = to_model([entry.body for entry in entries.values()])
    machine = Machine(tflite.read(tflite.write(model)))  # reading fills in the options' defaults
    watched = {
        key: {x: index for x, index in numbered(entry.body).items() if x.dtype == np.float32 and x.data is None}
        for key, entry in entries.items()
    }
    runners = {key: Runner(f, list(watched[key].values())) for key, f in zip(entries, machine.functions)}
    ranges: dict[Value, tuple[float, float]] = {}
    unseen = set(entries)
    for sample in samples:
        is_keyed = isinstance(sample, tuple) and len(sample) == 2 and isinstance(sample[0], str)
        key, inputs = sample if is_keyed else (next(iter(entries)), sample)
        if key not in entries or (len(entries) > 1 and not is_keyed):
            raise ValueError(
                f"A representative sample must be a pair of its signature, in {list(entries)}, and inputs."
            )
        unseen.discard(key)
        for x, array in zip(watched[key], runners[key](_arguments(entries[key], inputs))):
            low, high = ranges.get(x, (0, 0))
            ranges[x] = float(array.min(initial=low)), float(array.max(initial=high))
    if unseen:
        raise ValueError(f"The representative data set has no sample for {', '.join(sorted(unseen))}.")
    return ranges
