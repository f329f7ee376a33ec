"""cuDNN's recurrent ops, which Keras calls when it sees a GPU. Then the form that it uses is an ordinary loop.

Otherwise, as in TensorFlow on a CPU, they can be traced but not run. Sonnet's and Keras 2's LSTMs trace a version of
themselves for each kind of device, and call one without these ops.
"""

from typing import Any

import thalweg as tf

_GATES = {"lstm": 4, "gru": 3}


def _cell(mode: str, from_input: Any, from_state: Any, h: Any, c: Any) -> tuple[Any, Any]:
    """The next state, with the gates in cuDNN's order."""
    if mode == "lstm":
        enter, forget, new, leave = tf.split(from_input + from_state, 4, 1)
        c = tf.sigmoid(forget) * c + tf.sigmoid(enter) * tf.tanh(new)
        return tf.sigmoid(leave) * tf.tanh(c), c
    (reset, keep, new), (reset_h, keep_h, new_h) = tf.split(from_input, 3, 1), tf.split(from_state, 3, 1)
    keep = tf.sigmoid(keep + keep_h)
    return keep * h + (1 - keep) * tf.tanh(new + tf.sigmoid(reset + reset_h) * new_h), c


def _loop(x: Any, h: Any, c: Any, params: Any, lengths: Any = None, *, mode: str, time_major: bool) -> list[Any]:
    """One layer, in one direction. Past the end of a sequence, its outputs are zero and its state stays."""
    layer_axis, x = int(not time_major), x if time_major else tf.transpose(x, [1, 0, 2])
    h, c = tf.squeeze(h, layer_axis), tf.squeeze(c, layer_axis) if mode == "lstm" else c
    width, steps = _GATES[mode] * h.shape[1], tf.shape(x)[0]
    *weights, input_bias, state_bias = tf.split(params, [width * x.shape[2], width * h.shape[1], width, width])
    input_weights, state_weights = (tf.transpose(tf.reshape(w, [width, -1])) for w in weights)

    def turn(t: Any, outputs: Any, h: Any, c: Any) -> tuple[Any, ...]:
        new_h, new_c = _cell(mode, x[t] @ input_weights + input_bias, h @ state_weights + state_bias, h, c)
        if lengths is None:
            return t + 1, outputs.write(t, new_h), new_h, new_c
        live = (t < lengths)[:, None]
        outputs = outputs.write(t, tf.where(live, new_h, tf.zeros_like(h)))
        return t + 1, outputs, tf.where(live, new_h, h), tf.where(live, new_c, c) if mode == "lstm" else c

    start = 0, tf.TensorArray(x.dtype, steps, element_shape=h.shape), h, c
    _, outputs, h, c = tf.while_loop(lambda t, *_: t < steps, turn, start, maximum_iterations=steps)
    y = outputs.stack() if time_major else tf.transpose(outputs.stack(), [1, 0, 2])
    return [y, tf.expand_dims(h, layer_axis), tf.expand_dims(c, layer_axis) if mode == "lstm" else c]


def _add(op: str, inputs: list[Any], more_outputs: list[Any], attrs: dict[str, Any]) -> Any:
    x, h, *_ = inputs = [tf.convert_to_tensor(x) for x in inputs]
    mode, time_major = attrs.get("rnn_mode", "lstm"), attrs.get("time_major", True)
    is_plain = mode in _GATES and attrs.keys() <= {"rnn_mode", "time_major", "is_training", "name"}
    if is_plain and h.shape.with_rank(3)[int(not time_major)] == 1 and tf.config.get_visible_devices("GPU"):
        reserves = [tf.zeros([0], dtype) for dtype in (x.dtype, *more_outputs)]
        return _loop(*inputs, mode=mode, time_major=time_major) + reserves
    if tf.executing_eagerly():
        raise tf.errors.UnimplementedError(None, None, f"{op} needs a GPU, and one layer in one direction.")
    name, graph = attrs.pop("name", None), tf.compat.v1.get_default_graph()
    outputs = graph.create_op(op, inputs, [x.dtype] * 4 + more_outputs, name=name, attrs=attrs).outputs
    units = h.shape.with_rank(3)[2]
    width = units and units * (2 if attrs.get("direction") == "bidirectional" else 1)
    outputs[0].set_shape([*x.shape.with_rank(3)[:2], width])
    outputs[1].set_shape(h.shape)
    outputs[2].set_shape(h.shape if mode == "lstm" else [])
    return outputs


def rnn(*, input: Any, input_h: Any, input_c: Any, params: Any, **attrs: Any) -> Any:
    return _add("CudnnRNN", [input, input_h, tf.convert_to_tensor(input_c, input.dtype), params], [], attrs)


def rnn_v3(*, input: Any, input_h: Any, input_c: Any, params: Any, sequence_lengths: Any, **attrs: Any) -> Any:
    inputs = [input, input_h, tf.convert_to_tensor(input_c, input.dtype), params, sequence_lengths]
    return _add("CudnnRNNV3", inputs, [tf.int8], attrs)
