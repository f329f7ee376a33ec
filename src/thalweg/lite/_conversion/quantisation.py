"""The three ways to shrink a model, after https://ai.google.dev/edge/litert/models/quantization_spec."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from thalweg.lite._conversion.fusion import WEIGHTED
from thalweg.lite._conversion.steps import Body, Grid, Step, Value, constant

Ranges = Mapping[Value, tuple[float, float]]

_FLOAT, _INT8 = np.dtype(np.float32), np.dtype(np.int8)
_FEWEST_WEIGHTS = 1024  # dynamic-range quantisation leaves smaller tensors alone
_LARGEST_BIAS = 2**30

# Ops that only move or choose values, so that their inputs and outputs share a grid.
_SAME_GRID = {
    "AVERAGE_POOL_2D", "BATCH_TO_SPACE_ND", "BROADCAST_TO", "CONCATENATION", "DEPTH_TO_SPACE", "EXPAND_DIMS", "FILL",
    "GATHER", "GATHER_ND", "MAXIMUM", "MAX_POOL_2D", "MINIMUM", "MIRROR_PAD", "PACK", "PAD", "PADV2", "REDUCE_MAX",
    "REDUCE_MIN", "RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "REVERSE_V2", "SELECT", "SELECT_V2", "SLICE",
    "SPACE_TO_BATCH_ND", "SPACE_TO_DEPTH", "SPLIT", "SPLIT_V", "SQUEEZE", "STRIDED_SLICE", "TILE", "TRANSPOSE",
    "UNPACK",
}  # fmt: skip
_FIXED_GRID = {
    "LOGISTIC": Grid((1 / 256,), -128),
    "LOG_SOFTMAX": Grid((16 / 256,), 127),
    "SOFTMAX": Grid((1 / 256,), -128),
    "TANH": Grid((1 / 128,), 0),
}
_INTEGER = {
    *WEIGHTED, *_SAME_GRID, *_FIXED_GRID, "ABS", "ADD", "ARG_MAX", "ARG_MIN", "BATCH_MATMUL", "ELU", "EXP", "GELU",
    "LEAKY_RELU", "MEAN", "MUL", "RELU", "RELU6", "RSQRT", "SHAPE", "SQUARED_DIFFERENCE", "SUB", "SUM",
}  # fmt: skip


def _is_float_constant(x: Value) -> bool:
    return x.data is not None and x.dtype == _FLOAT


def halve_weights(body: Body) -> None:
    """Stores constants as float16, apart from those that it would turn into infinities and scalars such as epsilons."""
    widened: dict[Value, Value] = {}
    steps = []
    for step in body.steps:
        for index, x in enumerate(step.inputs):
            if _is_float_constant(x) and x.data.size > 1 and np.abs(x.data).max() <= np.finfo(np.float16).max:
                if x not in widened:
                    widened[x] = Value(_FLOAT, x.shape)
                    steps.append(Step("DEQUANTIZE", [constant(x.data, np.float16, x.name)], [widened[x]]))
                step.inputs[index] = widened[x]
        steps.append(step)
    body.steps = steps


def _stored(x: Value, grid: Grid, dtype: Any = _INT8) -> Value:
    """A constant, rounded to a grid."""
    scale = np.reshape(grid.scale, [-1 if axis == grid.axis else 1 for axis in range(x.data.ndim)])
    limits = np.iinfo(dtype)
    return constant(np.clip(np.rint(x.data / scale) + grid.zero, limits.min, limits.max), dtype, x.name, grid)


def _symmetric(x: Value, axis: int | None, least: Any = 0) -> Value:
    """Weights as int8, with a scale for each position along an axis, or one for all."""
    others = tuple(other for other in range(x.data.ndim) if other != axis)
    scale = np.maximum(np.abs(x.data).max(others, initial=0) / 127, np.maximum(least, 1e-12)).astype(_FLOAT)
    return _stored(x, Grid(tuple(scale.ravel().tolist()), 0, axis or 0))


def quantise_weights(body: Body) -> None:
    """Stores large weights and embeddings as int8. The runtime quantises a product's other operand on each call."""
    steps = []
    for step in body.steps:
        steps.append(step)
        index = 0 if step.op == "GATHER" else 1
        if step.op not in (*WEIGHTED, "GATHER") or not _is_float_constant(x := step.inputs[index]):
            continue
        if x.data.size < _FEWEST_WEIGHTS or not np.isfinite(x.data).all():
            continue
        if step.op == "GATHER":
            step.inputs[0] = table = _symmetric(x, None)
            rows = Value(_INT8, step.outputs[0].shape, grid=table.grid)
            steps.append(Step("DEQUANTIZE", [rows], step.outputs))
            step.outputs = [rows]
        elif step.op == "CONV_2D" and step.inputs[0].shape[-1] != x.shape[-1]:
            continue  # grouped convolutions have no such kernel
        else:
            step.inputs[1] = _symmetric(x, WEIGHTED[step.op])
            if step.op == "FULLY_CONNECTED":
                step.options["asymmetric_quantize_inputs"] = True
    body.steps = steps


def _covering(low: float, high: float) -> Grid:
    """The finest int8 grid that holds a range, and zero exactly."""
    low, high = min(low, 0), max(high, 0)
    scale = float(np.float32(max(high - low, 1e-6) / 255))
    return Grid((scale,), round(-128 - low / scale))


class _Integers:
    """Rewrites a body's steps in int8 where LiteRT has kernels, with conversions around those that stay float."""

    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self.steps: list[Step] = []
        self.left: list[Step] = []  # those that still compute in float
        self._made: dict[Value, Value] = {}  # the int8 values that stand for float ones
        self._converted: dict[tuple[Value, Grid | None, Any], Value] = {}

    def _range(self, x: Value) -> tuple[float, float]:
        return self._ranges[x] if x.data is None else (float(x.data.min(initial=0)), float(x.data.max(initial=0)))

    def _grid(self, x: Value) -> Grid:
        return self._made.get(x, x).grid or _covering(*self._range(x))

    def _shifted(self, x: Value, dtype: Any) -> Grid:
        if not np.isfinite(self._range(x)).all():
            raise ValueError(f"{x.name} can't be {dtype}: on the representative data set, it isn't finite.")
        grid = self._grid(x)
        return grid._replace(zero=grid.zero + 128) if dtype == np.uint8 else grid

    def _as(self, x: Value, grid: Grid | None, dtype: Any = _INT8) -> Value:
        """A float value on a grid, or as float for None."""
        source = self._made.get(x, x)
        if source.grid == grid and source.dtype == dtype:
            return source
        if (x, grid, dtype) not in self._converted:
            if x.data is not None and grid:
                y = _stored(x, grid, dtype)
            else:
                y = Value(dtype, x.shape, x.name, grid=grid)
                self.steps.append(Step("QUANTIZE" if grid else "DEQUANTIZE", [source], [y]))
            self._converted[x, grid, dtype] = y
        return self._converted[x, grid, dtype]

    def _as_float(self, x: Value) -> Value:
        return self._as(x, None, _FLOAT) if x in self._made else x

    def input(self, x: Value, dtype: Any) -> Value:
        """What callers pass for an input."""
        if x.dtype != _FLOAT or dtype == _FLOAT:
            return x
        given = self._made[x] = Value(dtype, x.shape, x.name, grid=self._shifted(x, dtype))
        self._made[x] = self._as(x, _covering(*self._range(x)))
        return given

    def output(self, x: Value, dtype: Any) -> Value:
        """What callers get for an output."""
        return (
            self._as_float(x) if x.dtype != _FLOAT or dtype == _FLOAT else self._as(x, self._shifted(x, dtype), dtype)
        )

    def _has_kernel(self, step: Step, floats: list[Value]) -> bool:
        if step.op not in _INTEGER or (step.op in WEIGHTED and step.inputs[1].data is None):
            return False
        # A mask's stand-in for minus infinity would leave no resolution for the values that matter.
        return all(abs(bound) < 1e8 for x in floats for bound in self._range(x))

    def add(self, step: Step) -> None:
        """Adds a step's replacement."""
        inputs, outputs = ([x for x in side if x.dtype == _FLOAT] for side in (step.inputs, step.outputs))
        if not inputs or not self._has_kernel(step, inputs + outputs):
            self.steps.append(replace(step, inputs=[self._as_float(x) for x in step.inputs]))
            self.left += [step] if inputs or outputs else []
            return
        grids = {x: self._grid(x) for x in inputs + outputs}
        if step.op in _FIXED_GRID:
            grids[outputs[0]] = _FIXED_GRID[step.op]
        elif step.op in _SAME_GRID:
            lows, highs = zip(*map(self._range, inputs))
            shared = grids[inputs[0]] if len({grids[x] for x in inputs}) == 1 else _covering(min(lows), max(highs))
            grids = dict.fromkeys(grids, shared)
        operands = [self._as(x, grids[x]) if x in grids else x for x in step.inputs]
        if step.op in WEIGHTED:
            (scale,), bias = grids[step.inputs[-2 if step.op == "TRANSPOSE_CONV" else 0]].scale, step.inputs[-1]
            operands[1] = _symmetric(step.inputs[1], WEIGHTED[step.op], np.abs(bias.data) / (scale * _LARGEST_BIAS))
            assert operands[1].grid
            operands[-1] = _stored(bias, Grid(tuple(scale * other for other in operands[1].grid.scale)), np.int32)
        self._made |= {y: Value(_INT8, y.shape, y.name, grid=grids[y]) for y in outputs}
        self.steps.append(replace(step, inputs=operands, outputs=[self._made.get(y, y) for y in step.outputs]))


def quantise_fully(body: Body, ranges: Ranges, input_type: Any, output_type: Any) -> list[Step]:
    """Makes a body compute in int8, given each float value's range. Returns the steps that stay float."""
    integers = _Integers(ranges)
    body.inputs = [integers.input(x, input_type) for x in body.inputs]
    for step in body.steps:
        integers.add(step)
    body.outputs = [integers.output(x, output_type) for x in body.outputs]
    body.steps = integers.steps
    return integers.left
