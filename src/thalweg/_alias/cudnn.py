"""cuDNN's recurrent ops. As in TensorFlow on a CPU, they can be traced but not run.

Sonnet's and Keras 2's LSTMs trace a version of themselves for each kind of device, and call one without these ops.
"""

from typing import Any

import thalweg as tf


def _add(op: str, inputs: list[Any], more_outputs: list[Any], attrs: dict[str, Any]) -> Any:
    if tf.executing_eagerly():
        raise tf.errors.UnimplementedError(None, None, f"Thalweg can't run {op}, which needs cuDNN and a GPU.")
    x, h, *_ = inputs = [tf.convert_to_tensor(x) for x in inputs]
    name, graph = attrs.pop("name", None), tf.compat.v1.get_default_graph()
    outputs = graph.create_op(op, inputs, [x.dtype] * 4 + more_outputs, name=name, attrs=attrs).outputs
    units = h.shape.with_rank(3)[2]
    width = units and units * (2 if attrs.get("direction") == "bidirectional" else 1)
    outputs[0].set_shape([*x.shape.with_rank(3)[:2], width])
    outputs[1].set_shape(h.shape)
    outputs[2].set_shape(h.shape if attrs.get("rnn_mode", "lstm") == "lstm" else [])
    return outputs


def rnn(*, input: Any, input_h: Any, input_c: Any, params: Any, **attrs: Any) -> Any:
    return _add("CudnnRNN", [input, input_h, input_c, params], [], attrs)


def rnn_v3(*, input: Any, input_h: Any, input_c: Any, params: Any, sequence_lengths: Any, **attrs: Any) -> Any:
    inputs = [input, input_h, tf.convert_to_tensor(input_c, input.dtype), params, sequence_lengths]
    return _add("CudnnRNNV3", inputs, [tf.int8], attrs)
