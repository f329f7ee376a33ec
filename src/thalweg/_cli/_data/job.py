"""Divides the data among a model's calls."""

from __future__ import annotations

import argparse
import math
from collections.abc import Mapping

import numpy as np

from thalweg._cli._data.casting import BadValue, cast
from thalweg._cli._data.results import Results
from thalweg._cli._data.sources import Source
from thalweg._cli._models.model import Function, Model, Port, Signature, shape_text
from thalweg._cli._terminal import counted, note, progress
from thalweg._engine.base import dtypes, errors
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.shapes import TensorShape

_BATCH_BYTES, _FEWEST_ROWS, _MOST_ROWS = 1 << 22, 8, 256
_SHARED = 32  # a batch repeats one row in so many from the batch before
_TOLERANCE = 1e-4  # of the largest result, between two ways of batching


def as_given(signature: Signature, quantise: bool) -> dict[str, Port]:
    """The inputs as the user gives them."""
    if quantise and not any(x.quantization for x in (*signature.inputs.values(), *signature.outputs.values())):
        raise ValueError("--quantise is only for a model with quantised inputs or outputs.")
    ports = signature.inputs.items()
    return {
        k: x._replace(dtype=dtypes.float32, quantization=None) if quantise and x.quantization else x for k, x in ports
    }


def _quantising(function: Function, signature: Signature) -> Function:
    def stored(name: str, x: Array) -> Array:
        if (port := signature.inputs[name]).quantization is None:
            return x
        if np.isnan(x).any():
            raise ValueError(f"The input {name!r} holds NaN, which can't be quantised.")
        scale, zero = port.quantization
        steps = np.rint(x.astype(np.float64) / scale) + zero
        return np.asarray(np.clip(steps, port.dtype.min, port.dtype.max), port.dtype.numpy)

    def real(name: str, y: Array) -> Array:
        steps = signature.outputs[name].quantization
        return y if steps is None else np.asarray((y.astype(np.float64) - steps[1]) * steps[0], np.float32)

    return lambda inputs: {k: real(k, y) for k, y in function({k: stored(k, x) for k, x in inputs.items()}).items()}


def _agree(first: Array, second: Array) -> bool:
    if first.shape != second.shape or first.dtype.kind in "biuO":
        return np.array_equal(first, second)
    if first.tobytes() == second.tobytes():
        return True
    first, second = first.astype(np.complex128), second.astype(np.complex128)
    largest = np.abs(first[np.isfinite(first)]).max(initial=0)
    return np.allclose(first, second, rtol=0, atol=_TOLERANCE * largest, equal_nan=True)


class Job:
    """A model's function, and the rows of data that go into each call of it.

    Data that fits the inputs as it is means one call. That is cut into batches on trial, since a first axis may as
    well be time, or an image's height. Data that doesn't fit is a series of calls.
    """

    def __init__(
        self,
        model: Model,
        signature: Signature,
        sources: Mapping[str, Source],
        constants: Mapping[str, Array],
        options: argparse.Namespace,
    ) -> None:
        self._model, self._signature, self._options = model, signature, options
        self._ports, self._constants, self._sources = as_given(signature, options.quantise), dict(constants), sources
        self._unstacked: set[str] = set()  # the inputs that take one row in a call, without its axis
        steps = {name: step for name in sources if (step := self._step(name))}
        lengths = {name: x.data.shape[0] for name, x in sources.items() if x.data.shape}
        open_ended = [name for name in lengths if self._is_open_ended(name)]
        self.length = max([lengths[name] for name in steps or open_ended or lengths], default=1)
        self._split = list(lengths) if steps else [name for name in open_ended if lengths[name] == self.length]
        self._constants |= {name: self._rows(name, slice(None)) for name in sources if name not in self._split}
        self.step = self._fixed_step(steps, lengths) if steps else self.length
        self._is_trial = bool(self._split and not steps and not options.batch_size)
        if self._split and not steps:
            self.step = options.batch_size or self._usual_step()
        self._function = self._load()

    @property
    def has_batch_axis(self) -> bool:
        return not self._unstacked

    def _load(self) -> Function:
        given = [*self._constants, *self._split]
        function = self._model.function(self._signature, given, getattr(self._options, "reset_state", False))
        return _quantising(function, self._signature) if self._options.quantise else function

    def _is_open_ended(self, name: str) -> bool:
        shape = self._ports[name].shape
        return shape.rank is None or (shape.rank > 0 and shape[0] is None)

    def _step(self, name: str) -> int | None:
        """How many rows of its data an input must take in a call, if it can't take them all."""
        source, port = self._sources[name], self._ports[name]
        shape, wanted = TensorShape(source.data.shape), port.shape
        if shape.rank and not shape[0]:
            raise ValueError(f"{source.origin} has no rows for the input {name!r}.")
        if wanted.is_compatible_with(shape):
            return None if shape.is_fully_defined() else wanted[0] or 1  # images of any size can't share a batch
        if shape.rank and wanted.is_compatible_with(shape[1:]):
            self._unstacked.add(name)
            return 1
        misfit = f"{source.origin} has the shape {shape_text(shape._dims)}, but the input {name!r} is {port}"
        if not (shape.rank and wanted.rank and wanted[0] and wanted[1:].is_compatible_with(shape[1:])):
            raise ValueError(f"{misfit}.")
        if source.data.shape[0] % wanted[0]:
            raise ValueError(f"{misfit}. The number of rows must be a multiple of {wanted[0]}.")
        return wanted[0]

    def _fixed_step(self, steps: Mapping[str, int], lengths: Mapping[str, int]) -> int:
        leader = max(steps, key=lengths.__getitem__)
        for name, length in lengths.items():
            if length != self.length or not (steps.get(name) == steps[leader] or self._is_open_ended(name)):
                calls = f"{leader!r} has {counted(self.length, 'row')}, of which each call takes {steps[leader]}"
                other = f"{name!r} has {length:,} and is {self._ports[name]}"
                raise ValueError(f"The input {calls}, but {other}. For one value in all calls, use --set {name}=JSON.")
            if leader in self._unstacked and self._ports[name].shape.rank is None:
                self._unstacked.add(name)
        if self._options.batch_size not in (None, steps[leader]):
            takes = f"takes {counted(steps[leader], 'row')} of this data in a call"
            raise ValueError(f"--batch-size can't apply: the input {leader!r} is {self._ports[leader]}, so it {takes}.")
        return steps[leader]

    def _usual_step(self) -> int:
        sizes = (math.prod(self._sources[x].data.shape[1:]) * self._ports[x].dtype.numpy.itemsize for x in self._split)
        return min(max(_BATCH_BYTES // max(sum(sizes), 1), _FEWEST_ROWS), _MOST_ROWS, self.length)

    def _rows(self, name: str, rows: slice) -> Array:
        source = self._sources[name]
        values = source.data[rows] if source.data.shape else source.data
        try:
            return cast(values, self._ports[name])
        except BadValue as fault:
            index = list(map(int, np.unravel_index(fault.index, values.shape))) if values.size else []
            if index:
                index[0] += rows.start or 0
            raise ValueError(f"{source.origin}, for the input {name!r}, at {index}: {fault}.") from None

    def inputs(self, start: int) -> dict[str, Array]:
        """The inputs of the call that starts at this row."""
        batch = {name: self._rows(name, slice(start, start + self.step)) for name in self._split}
        return self._constants | batch | {name: batch[name][0, ...] for name in self._unstacked}

    def call(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        return self._function(inputs)

    def run(self, results: Results) -> None:
        """Makes all the calls."""
        if self._is_trial and self.step < self.length:
            if self._run_overlapping(results):
                return
            note("This model's rows affect each other, so all go in one call. --batch-size cuts them regardless.")
            results.clear()
            self.step, self._function = self.length, self._load()  # the trial may have changed the model's state
        with progress("predict", self.length, "row") as bar:
            for start in range(0, self.length, self.step):
                count = min(self.step, self.length - start)
                results.add(count, self._outputs(self.inputs(start), start))
                bar.update(count)

    def _run_overlapping(self, results: Results) -> bool:
        """Gives up as soon as a row that two batches share gets another result in the second.

        The last batch reaches back so far that it has the others' shape, and needs no code of its own.
        """
        step, done, before = self.step, 0, dict[str, Array]()
        starts = [*range(0, self.length - step, step - math.ceil(step / _SHARED)), self.length - step]
        with progress("predict", self.length, "row") as bar:
            for start in starts:
                inputs, shared = self.inputs(start), done - start
                try:
                    outputs = self._outputs(inputs, start)
                except ValueError:
                    if start:
                        raise
                    return False  # the model may need more rows. A true fault will come again
                for name, y in outputs.items():
                    if y.shape[:1] != (step,) or (shared and not _agree(before[name][-shared:], y[:shared])):
                        return False
                results.add(step - shared, {name: y[shared:] for name, y in outputs.items()})
                bar.update(step - shared)
                done, before = start + step, outputs
        return True

    def _outputs(self, inputs: Mapping[str, Array], start: int) -> dict[str, Array]:
        try:
            outputs = self._function(inputs)
        except (ValueError, errors.OpError) as fault:
            end = min(start + self.step, self.length)
            rows = f"row {end:,}" if self.step == 1 else f"rows {start + 1:,} to {end:,}"
            raise ValueError(f"The model failed{f' on {rows}' * (self.step < self.length)}: {fault}") from None
        return {name: outputs[name] for name in self._signature.outputs}
