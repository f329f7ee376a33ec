"""Fused LSTM and GRU cells, and their gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg._engine import primitives as p
from thalweg._engine.base import dtypes, sizes
from thalweg._engine.base.arrays import Array
from thalweg._engine.base.sizes import Shape
from thalweg._engine.core.graph import Applied
from thalweg._engine.core.raw_op import raw_op
from thalweg._engine.core.tensor import Tensor
from thalweg._engine.ops.rules import no_work
from thalweg._engine.primitives import Value
from thalweg._engine.runtime.recurring import planned

_LSTM_TYPES = {dtypes.float16, dtypes.float32}
_LSTM_INPUTS = "x cs_prev h_prev w wci wcf wco b"
_LSTM_OUTPUTS = "i cs f o ci co h"  # the input gate, the state, the forget and output gates, two tanhs, and the output
_GRU_INPUTS = "x h_prev w_ru w_c b_ru b_c"
_VECTORS = {"wci", "wcf", "wco", "b", "b_ru", "b_c"}


def _typed(names: str) -> str:
    return ", ".join(f"{name}: T" for name in names.split())


def _cell_op(name: str, inputs: str, outputs: str, allowed: Any) -> Any:
    ranks = {input: 1 if input in _VECTORS else 2 for input in inputs.split()}
    text = f"{name}({_typed(inputs)}) -> {_typed(outputs)}"
    return raw_op(text, T=allowed, ranks=ranks, work=lambda x, *rest, **_: len(x) * max(y.size for y in rest[1:4]) // 2)


def _checked(values: Sequence[Value], shapes: Sequence[Shape]) -> list[Value]:
    """The operands, in at least 32 bits, if they have these shapes."""
    what = "an operand's shape and the one that the others imply"
    return [p.reshape(p.widened(x), sizes.merge(x.shape, s, what)) for x, s in zip(values, shapes, strict=True)]


def _sigmoid(x: Value) -> Value:
    return 1 / (1 + p.exp(-x))


def _split(x: Value, count: int) -> list[Value]:
    width = x.shape[1] // count
    return [p.slice_axis(x, 1, i * width, width) for i in range(count)]


def _lstm_operands(values: Sequence[Value]) -> list[Value]:
    """Those of `_LSTM_INPUTS`, and then any that are shaped like the outputs."""
    x, cells = values[0], values[1].shape[1]
    state = x.shape[-2], cells
    shapes = [x.shape, state, state, (x.shape[-1] + cells, 4 * cells), *[(cells,)] * 3, (4 * cells,)]
    return _checked(values, shapes + [(*x.shape[:-1], cells)] * (len(values) - len(shapes)))


def _lstm_step(sums: Value, before: Value, *peepholes: Value, order: str, bias: float, clip: float) -> Any:
    """From the gates' weighted sums, side by side in that order, and the state before."""
    gates = dict(zip(order, _split(sums, 4)))

    def gate(letter: str, state: Value) -> Value:
        return _sigmoid(gates[letter] + state * peepholes["ifo".index(letter)] if peepholes else gates[letter])

    gates["f"] = gates["f"] + bias
    i, f, ci = gate("i", before), gate("f", before), p.tanh(gates["c"])
    cs = ci * i + before * f
    if clip > 0:
        cs = p.minimum(p.maximum(cs, -clip), clip)
    o, co = gate("o", cs), p.tanh(cs)
    return i, cs, f, o, ci, co, co * o


def _lstm_step_back(before: Value, *operands: Value, order: str) -> list[Value]:
    """The gradients at the state before, the sums and the peepholes. As in TensorFlow, they pass through clipping."""
    i, cs, f, o, ci, co, at_cs, at_h, *peepholes = operands
    at_o = o * (1 - o) * at_h * co
    at_cs = at_cs + (1 - co * co) * at_h * o
    if peepholes:
        at_cs = at_cs + at_o * peepholes[2]
    at = {"i": i * (1 - i) * at_cs * ci, "c": (1 - ci * ci) * at_cs * i, "f": f * (1 - f) * at_cs * before, "o": at_o}
    at_before, at_peepholes = at_cs * f, [p.full(cs.shape[1:], 0, cs.dtype)] * 3
    if peepholes:
        at_before = at_before + at["i"] * peepholes[0] + at["f"] * peepholes[1]
        at_peepholes = [p.reduce_sum(at[letter] * state, 0) for letter, state in zip("ifo", (before, before, cs))]
    return [at_before, p.concatenate([at[letter] for letter in order], 1), *at_peepholes]


@_cell_op("LSTMBlockCell", _LSTM_INPUTS, _LSTM_OUTPUTS, _LSTM_TYPES)
def lstm_cell(*inputs: Value, forget_bias: float = 1.0, cell_clip: float = 3.0, use_peephole: bool = False) -> Any:
    x, cs, h, w, *peepholes, b = _lstm_operands(inputs)
    sums = p.matmul(p.concatenate([x, h], 1), w) + b
    outputs = _lstm_step(sums, cs, *peepholes * use_peephole, order="icfo", bias=forget_bias, clip=cell_clip)
    return [p.cast(y, inputs[0].dtype) for y in outputs]


@_cell_op(
    "LSTMBlockCellGrad",
    f"{_LSTM_INPUTS} i cs f o ci co cs_grad h_grad",
    "cs_prev_grad dicfo wci_grad wcf_grad wco_grad",
    _LSTM_TYPES,
)
def lstm_cell_grad(*inputs: Value, use_peephole: bool) -> Any:
    operands = _lstm_operands(inputs)
    grads = _lstm_step_back(operands[1], *operands[8:], *operands[4:7] * use_peephole, order="icfo")
    return [p.cast(y, inputs[0].dtype) for y in grads]


def _over_time(compute: Any, steps: Value, operands: Sequence[Value], shapes: Sequence[Shape], dtype: Any) -> Any:
    """Calls `compute(steps, results, *operands)`, which fills in results that start as zeros."""

    def call(steps: Array, *values: Array) -> list[Array]:
        results = [np.zeros(shape, np.float32) for shape in values[: len(shapes)]]
        compute(int(steps), results, *values[len(shapes) :])
        return results

    p.check_indices(steps, operands[0].shape[0] + 1, "seq_len_max")
    vectors = [p.from_sizes(shape, np.dtype(np.int64)) for shape in shapes]
    results = p.host_call(call, [steps, *vectors, *operands], [(np.dtype(np.float32), shape) for shape in shapes])
    return [p.cast(y, dtype) for y in results]


def _lstm(steps: Value, inputs: Sequence[Value], order: str, bias: float, clip: float, use_peephole: bool) -> Any:
    def compute(steps: int, outputs: list[Array], x: Array, cs: Array, h: Array, w: Array, *vectors: Array) -> None:
        from_x, from_h = np.tensordot(x[:steps], w[: x.shape[2]], 1) + vectors[3], w[x.shape[2] :]
        for t in range(steps):
            operands = from_x[t] + h @ from_h, cs, *vectors[:3] * use_peephole
            values = planned(_lstm_step, operands, order=order, bias=bias, clip=clip)
            for output, value in zip(outputs, values):
                output[t] = value
            cs, h = values[1], values[-1]

    operands = _lstm_operands(inputs)
    return _over_time(compute, steps, operands, [(operands[0].shape[0], *operands[1].shape)] * 7, inputs[0].dtype)


def _sequence_op(name: str, inputs: str, outputs: str) -> Any:
    matrices = {"cs_prev", "h_prev", "w"}
    ranks = {input: 1 if input in _VECTORS else 2 if input in matrices else 3 for input in inputs.split()}
    text = f"{name}(seq_len_max: int64, {_typed(inputs)}) -> {_typed(outputs)}"
    return raw_op(text, T=_LSTM_TYPES, ranks=ranks | {"seq_len_max": 0}, work=no_work)


@_sequence_op("BlockLSTM", _LSTM_INPUTS, _LSTM_OUTPUTS)
def lstm(
    steps: Value, *inputs: Value, forget_bias: float = 1.0, cell_clip: float = 3.0, use_peephole: bool = False
) -> Any:
    return _lstm(steps, inputs, "icfo", forget_bias, cell_clip, use_peephole)


@_sequence_op("BlockLSTMV2", _LSTM_INPUTS, _LSTM_OUTPUTS)
def lstm_v2(steps: Value, *inputs: Value, cell_clip: float = 0.0, use_peephole: bool = False) -> Any:
    return _lstm(steps, inputs, "ifco", 0, cell_clip, use_peephole)


def _define_lstm_gradient(forward: Any, name: str, order: str) -> None:
    @_sequence_op(
        name, f"{_LSTM_INPUTS} {_LSTM_OUTPUTS} cs_grad h_grad", " ".join(f"{x}_grad" for x in _LSTM_INPUTS.split())
    )
    def backward(steps: Value, *inputs: Value, use_peephole: bool) -> Any:
        def compute(steps: int, grads: list[Array], x: Array, cs: Array, h: Array, w: Array, *rest: Array) -> None:
            (at_x, at_cs, at_h, at_w, *at_peepholes, at_b), width = grads, x.shape[2]
            *kept, outputs, given_cs, given_h = rest[4:]
            at_sums = np.empty((steps, len(h), len(at_b)), x.dtype)
            for t in reversed(range(steps)):
                now = [*(values[t] for values in kept), at_cs + given_cs[t], at_h + given_h[t]]
                operands = kept[1][t - 1] if t else cs, *now, *rest[:3] * use_peephole
                at_cs[...], at_sums[t], *shares = planned(_lstm_step_back, operands, order=order)
                at_h[...] = at_sums[t] @ w[width:].T
                for total, share in zip(at_peepholes, shares):
                    total += share
            seen = np.concatenate([x[:steps], np.concatenate([h[None], outputs])[:steps]], 2)
            rows = at_sums.reshape(steps * len(h), len(at_b))
            at_x[:steps] = (rows @ w[:width].T).reshape(steps, len(h), width)
            at_w[...] = seen.reshape(len(rows), len(w)).T @ rows
            at_b[...] = at_sums.sum((0, 1), np.float64)

        operands = _lstm_operands(inputs)
        return _over_time(compute, steps, operands, [x.shape for x in operands[:8]], inputs[0].dtype)

    @forward.gradient
    def _(op: Applied, *grads: Tensor) -> Any:
        # As in TensorFlow, gradients flow only from the states and the outputs, not from the gates.
        return None, *backward(*op.inputs, *op.outputs, grads[1], grads[6], use_peephole=op.attrs["use_peephole"])


_define_lstm_gradient(lstm, "BlockLSTMGrad", "icfo")
_define_lstm_gradient(lstm_v2, "BlockLSTMGradV2", "ifco")


def _gru_operands(values: Sequence[Value]) -> list[Value]:
    """Those of `_GRU_INPUTS`, and then any that are shaped like the state."""
    (batch, width), cells = values[0].shape, values[1].shape[1]
    shapes = [
        (batch, width),
        (batch, cells),
        (width + cells, 2 * cells),
        (width + cells, cells),
        (2 * cells,),
        (cells,),
    ]
    return _checked(values, shapes + [(batch, cells)] * (len(values) - len(shapes)))


@_cell_op("GRUBlockCell", _GRU_INPUTS, "r u c h", {dtypes.float32})
def gru_cell(*inputs: Value) -> Any:
    x, h, w_gates, w_candidate, b_gates, b_candidate = _gru_operands(inputs)
    reset, update = _split(_sigmoid(p.matmul(p.concatenate([x, h], 1), w_gates) + b_gates), 2)
    candidate = p.tanh(p.matmul(p.concatenate([x, h * reset], 1), w_candidate) + b_candidate)
    return reset, update, candidate, update * (h - candidate) + candidate


@_cell_op("GRUBlockCellGrad", f"{_GRU_INPUTS} r u c d_h", "d_x d_h_prev d_c_bar d_r_bar_u_bar", {dtypes.float32})
def gru_cell_grad(*inputs: Value) -> Any:
    x, h, w_gates, w_candidate, _, _, reset, update, candidate, grad = _gru_operands(inputs)

    def through(at_sums: Value, w: Value) -> tuple[Value, Value]:
        both = p.matmul(at_sums, p.matrix_transpose(w))
        return p.slice_axis(both, 1, 0, x.shape[1]), p.slice_axis(both, 1, x.shape[1], h.shape[1])

    at_candidate = grad * (1 - update) * (1 - candidate * candidate)
    at_x, at_reset_state = through(at_candidate, w_candidate)
    at_reset, at_update = at_reset_state * h * reset * (1 - reset), grad * (h - candidate) * update * (1 - update)
    at_gates = p.concatenate([at_reset, at_update], 1)
    more_at_x, at_h = through(at_gates, w_gates)
    return at_x + more_at_x, at_h + at_reset_state * reset + grad * update, at_candidate, at_gates
