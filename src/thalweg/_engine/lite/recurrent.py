"""The fused recurrent layers. Their states are variable tensors, so they carry over from one run to the next."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base.errors import BadOperand, Unsupported
from thalweg._engine.lite.layers import linear
from thalweg._engine.lite.rules import Op, activate, builtin, fused, raw
from thalweg._engine.primitives import Value


class _Cell(NamedTuple):
    weights: Value  # for the input; their product with it is made for all times at once
    step: Callable[[Value, list[Value]], list[Value]]  # from that product and the states to new ones, the output first
    states: Sequence[int]  # their positions among the operator's inputs


def _joined(parts: Sequence[Value]) -> Value:
    return raw("ConcatV2", [x for x in parts if x is not None], p.constant(0, np.int32))


def _clipped(x: Value, limit: float) -> Value:
    return p.minimum(p.maximum(x, p.constant(-limit, x.dtype)), p.constant(limit, x.dtype)) if limit > 0 else x


def _normalised(x: Value) -> Value:
    centred = x - p.expand_dims(p.reduce_sum(x, -1), -1) / int(x.shape[-1])
    return centred / p.sqrt(p.expand_dims(p.reduce_sum(centred * centred, -1), -1) / int(x.shape[-1]) + 1e-8)


def _lstm_cell(op: Op, weights: Sequence[Value], norms: Sequence[Value], states: Sequence[int]) -> _Cell:
    """Weights come for the input, forget, cell and output gates. A cell with no input gate uses 1 - forget."""
    if op.options.get("diagonal_recurrent_tensors") or op.options.get("kernel_type") == "BASIC":
        raise Unsupported("diagonal recurrent weights and the basic kernel are not supported")
    recurrent, (projection, projection_bias) = _joined(weights[4:8]), weights[15:]
    peepholes, biases = (*weights[8:10], None, weights[10]), weights[11:15]
    coupled, activation = weights[0] is None, op.options["fused_activation_function"]

    def step(driven: Value, previous: list[Value]) -> list[Value]:
        output, cell = previous
        total = driven + linear(output, recurrent)
        sums = [None] * coupled + raw("Split", p.constant(1, np.int32), total, num_split=4 - coupled)

        def gate(number: int, cell: Value) -> Value:
            x = sums[number] if peepholes[number] is None else sums[number] + peepholes[number] * cell
            if norms and norms[number] is not None:
                x = _normalised(x) * norms[number]
            return raw("AddV2", x, biases[number])

        forget = raw("Sigmoid", gate(1, cell))
        admit = 1 - forget if coupled else raw("Sigmoid", gate(0, cell))
        cell = _clipped(forget * cell + admit * activate(gate(2, cell), activation), op.options["cell_clip"])
        output = raw("Sigmoid", gate(3, cell)) * activate(cell, activation)
        if projection is not None:
            output = linear(output, projection)
            output = _clipped(output if projection_bias is None else output + projection_bias, op.options["proj_clip"])
        return [output, cell]

    return _Cell(_joined(weights[:4]), step, states)


def _simple_cell(op: Op, weights: Value, recurrent: Value, bias: Value, state: int) -> _Cell:
    return _Cell(weights, lambda driven, old: [fused(op, driven + linear(old[0], recurrent), bias)], [state])


def _unrolled(op: Op, inputs: Sequence[Value], cell: _Cell, backward: bool = False) -> Value:
    """Runs a cell over the first input, which is one step or a sequence, and updates its states."""
    x, is_sequence = inputs[0], "time_major" in op.options
    if x.ndim != 2 + is_sequence or any(inputs[i].dtype != x.dtype for i in cell.states):
        raise BadOperand(f"the input must have rank {2 + is_sequence}, and the dtype of the state")
    time_axis = 0 if op.options.get("time_major", True) else 1
    driven = linear(p.move_axis(x, time_axis, 0) if is_sequence else p.expand_dims(x, 0), cell.weights)
    length, batch, _ = driven.shape
    states = [raw("Reshape", inputs[i], p.from_sizes([batch, -1], np.dtype(np.int32))) for i in cell.states]
    driven, zero = p.reverse(driven, 0) if backward else driven, p.constant(0, np.int32)

    def turn(carried: list[Value]) -> list[Value]:
        time, outputs, *old = carried
        new = cell.step(raw("GatherV2", driven, time, zero), old)
        if [y.shape for y in new] != [y.shape for y in old]:
            raise BadOperand("the weights don't match the states")
        return [time + 1, raw("TensorScatterUpdate", outputs, p.reshape(time, (1, 1)), p.expand_dims(new[0], 0)), *new]

    start = [zero, p.full((length, *states[0].shape), 0, x.dtype), *states]
    _, outputs, *states = p.while_loop(lambda carried: carried[0] < p.constant(length, np.int32), turn, start)
    for position, state in zip(cell.states, states):
        op.update(position, p.reshape(state, inputs[position].shape))
    return p.move_axis(p.reverse(outputs, 0) if backward else outputs, 0, time_axis) if is_sequence else states[0]


def _both_ways(op: Op, inputs: Sequence[Value], forward: _Cell, backward: _Cell, auxiliary: int) -> Value:
    if any(x is not None and x.size for x in inputs[auxiliary:]):
        raise Unsupported("auxiliary inputs are not supported")
    outputs = [_unrolled(op, inputs, forward), _unrolled(op, inputs, backward, backward=True)]
    return p.concatenate(outputs, -1) if op.options["merge_outputs"] else outputs


@builtin("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(op: Op, *inputs: Value) -> Value:
    return _unrolled(op, inputs, _lstm_cell(op, inputs[1:18], inputs[20:], (18, 19)))


@builtin("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(op: Op, *inputs: Value) -> Value:
    forward, backward = _lstm_cell(op, inputs[1:18], (), (35, 36)), _lstm_cell(op, inputs[18:35], (), (37, 38))
    return _both_ways(op, inputs, forward, backward, auxiliary=39)


@builtin("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(op: Op, *inputs: Value) -> Value:
    return _unrolled(op, inputs, _simple_cell(op, inputs[1], inputs[2], inputs[3], 4))


@builtin("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(op: Op, *inputs: Value) -> Value:
    forward, backward = (_simple_cell(op, inputs[i], inputs[i + 1], inputs[i + 2], i + 3) for i in (1, 5))
    return _both_ways(op, inputs, forward, backward, auxiliary=9)


@builtin("SVDF")
def svdf(op: Op, x: Value, features: Value, times: Value, bias: Value, state: Value) -> Value:
    """Each filter keeps its latest responses, and weighs them by age. A unit is the sum of `rank` filters."""
    batch, (filters, memory), rank = x.shape[0], times.shape, op.options["rank"]
    older = p.slice_axis(p.reshape(state, (batch, filters, memory)), 2, 1, memory - 1)
    history = p.concatenate([older, p.expand_dims(linear(x, features), -1)], 2)
    op.update(4, p.reshape(history, state.shape))
    return fused(op, p.reduce_sum(p.reshape(history * times, (batch, filters // rank, rank * memory)), -1), bias)
