"""The inference runtimes that need a converted model: how to convert one, and how to load the result.

Each is converted for a fixed batch of one, which lets it fold its shape arithmetic.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks import frameworks, measure


class Runtime(NamedTuple):
    suffix: str
    convert: Callable  # (SavedModel folder, input shape, target file)
    load: Callable  # target file -> function from array to array


def _frozen(folder, shape):
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model = tf.saved_model.load(folder)
    function = tf.function(lambda x: model.signatures["serving_default"](inputs=x))
    return convert_variables_to_constants_v2(function.get_concrete_function(tf.TensorSpec(shape)))


def _to_litert(folder, shape, target):
    import tensorflow as tf

    flatbuffer = tf.lite.TFLiteConverter.from_concrete_functions([_frozen(folder, shape)]).convert()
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


def _to_onnx(folder, shape, target):
    import tf2onnx

    function = _frozen(folder, shape)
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


def _to_openvino(folder, shape, target):
    import openvino

    openvino.save_model(openvino.convert_model(folder, input=list(shape)), target, compress_to_fp16=False)


def _load_openvino(path):
    import openvino

    # Left alone, OpenVINO computes in bfloat16 where the CPU has it.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True)[0]


RUNTIMES = {
    frameworks.LITERT: Runtime(".tflite", _to_litert, _load_litert),
    frameworks.ONNX_RUNTIME: Runtime(".onnx", _to_onnx, _load_onnx),
    frameworks.OPENVINO: Runtime(".xml", _to_openvino, _load_openvino),
}
