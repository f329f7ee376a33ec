"""The inference runtimes that need a converted model: how to convert one, and how to load the result.

Each is converted for a fixed batch size, which lets it fold its shape arithmetic.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks import exports, frameworks, measure


class Runtime(NamedTuple):
    suffix: str
    convert: Callable  # (the export's name, target file)
    load: Callable  # target file -> function from array to array


def _frozen(name):
    """The Keras model, traced afresh. Its export leaves the batch size open, and a loop then fails to convert."""
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model, (x, _) = exports.build(name)
    function = tf.function(lambda x: model(x, training=False)).get_concrete_function(tf.TensorSpec(x.shape))
    return convert_variables_to_constants_v2(function, lower_control_flow=False)


def to_litert(name, target, calibration=None):
    """With inputs to calibrate on, the model is int8 inside."""
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_concrete_functions([_frozen(name)])
    if calibration is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([x] for x in calibration)
    flatbuffer = converter.convert()
    with open(target, "wb") as file:
        file.write(flatbuffer)


def _load_litert(path):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path, num_threads=measure.cores())
    interpreter.allocate_tensors()
    source, result = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def serve(x):
        interpreter.set_tensor(source, x)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return serve


def _erfc_to_onnx(graph, node, *_):
    """Keras's GELU uses Erfc, which neither ONNX nor tf2onnx has. It becomes 1 - Erf."""
    one = graph.make_const(f"{node.name}/one", np.ones((), np.float32))
    erf = graph.make_node("Erf", list(node.input))
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


def _to_onnx(name, target):
    import tf2onnx

    function = _frozen(name)
    tf2onnx.convert.from_graph_def(
        function.graph.as_graph_def(),
        input_names=[function.inputs[0].name],
        output_names=[function.outputs[0].name],
        opset=18,
        custom_op_handlers={"Erfc": (_erfc_to_onnx, [])},
        output_path=target,
    )


def _load_onnx(path):
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})[0]


def _to_openvino(name, target):
    import openvino

    folder = exports.export(name)
    (x, _), _ = exports.recorded(folder)
    openvino.save_model(openvino.convert_model(str(folder), input=list(x.shape)), target, compress_to_fp16=False)


def _load_openvino(path):
    import openvino

    # Left alone, OpenVINO computes in bfloat16 where the CPU has it.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True)[0]


RUNTIMES = {
    frameworks.LITERT: Runtime(".tflite", to_litert, _load_litert),
    frameworks.ONNX_RUNTIME: Runtime(".onnx", _to_onnx, _load_onnx),
    frameworks.OPENVINO: Runtime(".xml", _to_openvino, _load_openvino),
}
