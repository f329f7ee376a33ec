"""The tensors of one subgraph, as an interpreter's user sees them: their shapes, values and descriptions."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from thalweg._engine.base import settings
from thalweg._engine.base.arrays import Array
from thalweg._engine.formats.tflite import Tensor
from thalweg._engine.formats.tflite_values import sparse_indices
from thalweg._engine.lite.machine import Function, ModelError, Runner

Details = dict[str, Any]
_SHAPES_KEPT = 256
_as_bytes = np.frompyfunc(lambda x: x.encode() if isinstance(x, str) else bytes(x), 1, 1)


class Tensors:
    """Holds a subgraph's inputs and its latest results. The other tensors exist only if `keep_all` is set."""

    def __init__(self, function: Function, keep_all: bool, alone: bool) -> None:
        self._function, self._tensors, self._alone = function, function.tensors, alone
        self.inputs, self.outputs = function.subgraph.inputs, function.subgraph.outputs
        computed = [index for x in function.subgraph.operators for index in x.outputs]
        self._kept = list(dict.fromkeys([*self.outputs, *(computed if keep_all else ())]))
        self._runner = Runner(function, self._kept)
        self._shapes = {index: tensor.shape for index, tensor in enumerate(self._tensors)}
        self._buffers: dict[int, Array] = {}  # of the inputs and the results
        self._inferred = functools.lru_cache(_SHAPES_KEPT)(function.shapes)
        self._allocated = False

    def _tensor(self, index: int) -> Tensor:
        if not 0 <= index < len(self._tensors):
            raise ValueError(f"There is no tensor {index}: the subgraph has {len(self._tensors)}.")
        return self._tensors[index]

    def resize(self, index: int, sizes: Any, strict: bool) -> None:
        tensor, shape = self._tensor(index), tuple(map(operator.index, np.asarray(sizes, np.int32)))
        if index not in self.inputs or min(shape, default=0) < 0:
            raise ValueError(f"The tensor {tensor.name!r} can't get the shape {list(shape)}. Only inputs are resized.")
        allowed = tensor.shape_signature or tensor.shape
        if strict and (len(shape) != len(allowed) or any(n not in (-1, m) for m, n in zip(shape, allowed))):
            raise ModelError(
                f"The shape {list(shape)} doesn't match {list(allowed)}, the signature of {tensor.name!r}."
            )
        if shape != self._shapes[index]:
            self._shapes[index], self._allocated = shape, False

    def allocate(self) -> None:
        """Checks every operator against the inputs' shapes, and works out the other shapes."""
        if self._allocated:
            return
        self._function.machine.initialise()
        types = tuple((self._tensors[index].dtype, self._shapes[index]) for index in self.inputs)
        self._shapes |= self._inferred(types)
        self._buffers = {index: self._blank(index) for index in self.inputs}
        self._function.machine.reset_variable_tensors(self._tensors)
        self._allocated = True

    def _blank(self, index: int) -> Array:
        shape, dtype = self._shapes[index], self._tensors[index].dtype
        return np.full(shape, b"", object) if dtype.hasobject else np.zeros(shape, dtype)

    def invoke(self) -> None:
        if not self._allocated:
            raise RuntimeError("Call allocate_tensors() before invoke(), and again after resizing an input.")
        buffers, before = self._buffers, settings.THREAD.alone
        arguments = [buffers[index] for index in self.inputs]
        if self._function.machine.has_state:  # a variable may keep an argument, and the buffers will be overwritten
            arguments = list(map(np.copy, arguments))
        settings.THREAD.alone = before or self._alone
        try:
            results = self._runner(arguments)
        finally:
            settings.THREAD.alone = before
        for index, result in zip(self._kept, results):
            self._shapes[index] = result.shape
            if index in buffers and buffers[index].shape == result.shape:
                buffers[index][...] = result
            else:
                buffers[index] = np.array(result, order="C")  # a result may be a view of an input, or of a constant

    def view(self, index: int) -> Array:
        """The array that holds a tensor's value."""
        tensor = self._tensor(index)
        if tensor.data is not None and index not in self.inputs:
            return tensor.data
        if not self._allocated:
            raise ValueError(f"The tensor {tensor.name!r} has no memory yet. Call allocate_tensors() first.")
        if tensor.is_variable and index not in self.inputs:
            return np.broadcast_to(self._function.machine.storage(tensor).read(), tensor.shape)  # read-only
        if index not in self._buffers:
            if index not in self._kept:
                raise ValueError(
                    f"The intermediate tensor {tensor.name!r} is not stored. Set experimental_preserve_all_tensors."
                )
            self._buffers[index] = self._blank(index)
        return self._buffers[index]

    def set(self, index: int, value: Any) -> None:
        target, tensor, value = self.view(index), self._tensors[index], np.asarray(value)
        if target.dtype.hasobject and value.dtype.kind in "OSU":
            value = np.asarray(_as_bytes(value), object)
        if value.dtype != target.dtype or value.shape != target.shape:
            raise ValueError(
                f"The tensor {tensor.name!r} is {target.dtype}{list(target.shape)}, "
                f"but the value is {value.dtype}{list(value.shape)}."
            )
        if index in self._buffers:
            target[...] = value
        elif tensor.is_variable:
            self._function.machine.storage(tensor).write(value.copy())
        else:
            raise ValueError(f"The tensor {tensor.name!r} is a constant, so it can't be set.")

    def details(self, index: int) -> Details:
        tensor, shape = self._tensor(index), self._shapes[index]
        scales, zero_points, axis = tensor.quantization or (np.empty(0), np.empty(0), 0)
        return {
            "name": tensor.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(tensor.shape_signature or shape, np.int32),
            "dtype": np.bytes_ if tensor.type == "STRING" else tensor.dtype.type,
            "quantization": (scales.item(), zero_points.item()) if scales.size == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": scales.astype(np.float32),
                "zero_points": zero_points.astype(np.int32),
                "quantized_dimension": axis,
            },
            "sparsity_parameters": _sparsity(tensor.sparsity) if tensor.sparsity else {},
        }

    def all_details(self) -> list[Details]:
        return list(map(self.details, range(len(self._tensors))))


def _sparsity(layout: Details) -> Details:
    def level(fields: Details) -> Details:
        if not fields["is_sparse"]:
            return {"format": 0, "dense_size": fields["dense_size"]}
        segments, indices = (x.astype(np.int32) for x in sparse_indices(fields))
        return {"format": 1, "array_segments": segments, "array_indices": indices}

    vectors = {
        name: np.array(() if (x := layout[name]) is None else x, np.int32) for name in layout.keys() - {"dim_metadata"}
    }
    return vectors | {"dim_metadata": list(map(level, layout["dim_metadata"] or ()))}
