"""TFLite files on `tf.lite.Interpreter` and on LiteRT: the exports as TensorFlow converts them, and the user's own."""

import numpy as np

from benchmarks import answers, exports, frameworks, measure, runtimes

# Rounding to 8 bits magnifies small differences, so that LiteRT's own two sets of kernels disagree too.
QUANTISED_TOLERANCE, SLACK = 0.02, 2


def model_file(name, precision):
    return exports.MODELS / name / "converted" / f"{name}{'' if precision == 'float' else '.int8'}.tflite"


def convert(name, precision):
    inputs, _ = exports.recorded(exports.export(name))
    target = model_file(name, precision)
    target.parent.mkdir(exist_ok=True)
    runtimes.to_litert(name, target, calibration=None if precision == "float" else inputs)
    return {}


def _load(framework, path, **options):
    """A function from a list of inputs to a list of outputs, and the interpreter."""
    if framework == frameworks.LITERT:
        from ai_edge_litert.interpreter import Interpreter
    else:
        Interpreter = frameworks.load(framework).lite.Interpreter
    interpreter = Interpreter(path, num_threads=measure.cores(), **options)
    interpreter.allocate_tensors()
    sources = [x["index"] for x in interpreter.get_input_details()]
    results = [x["index"] for x in interpreter.get_output_details()]

    def serve(inputs):
        for index, x in zip(sources, inputs):
            interpreter.set_tensor(index, x)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in results]

    return serve, interpreter


def _inputs(interpreter, export):
    if export:
        return [exports.recorded(exports.MODELS / export)[0][0]]
    rng = np.random.default_rng(0)

    def random(shape, dtype):
        if np.dtype(dtype).kind == "f":
            return rng.random(shape)
        # Integers wider than a byte are usually indices.
        return rng.integers(0, 256 if np.dtype(dtype).itemsize == 1 else 2, shape)

    return [random(x["shape"], x["dtype"]).astype(x["dtype"]) for x in interpreter.get_input_details()]


def _error(actual, expected):
    if [x.shape for x in actual] != [x.shape for x in expected]:
        return np.inf
    pairs = [(x.astype(float), y.astype(float)) for x, y in zip(actual, expected)]
    return np.max([np.linalg.norm(x - y) / max(np.linalg.norm(y), 1e-30) for x, y in pairs])


def _is_correct(outputs, path, inputs):
    """Whether they are about as near to the answers of LiteRT's reference kernels as its default kernels are."""
    from ai_edge_litert.interpreter import OpResolverType

    serve, interpreter = _load(frameworks.LITERT, path, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    expected, usual = serve(inputs), _load(frameworks.LITERT, path)[0](inputs)
    is_quantised = any(x["quantization_parameters"]["scales"].size for x in interpreter.get_tensor_details())
    least = QUANTISED_TOLERANCE if is_quantised else answers.TOLERANCE
    return bool(_error(outputs, expected) <= max(least, SLACK * _error(usual, expected)))


def run(framework, path, export=""):
    """Times a file on the input that is recorded for an export, or else on random inputs."""
    serve, interpreter = _load(framework, path)
    inputs = _inputs(interpreter, export)
    outputs, seconds = serve(inputs), measure.median_seconds(lambda: serve(inputs))
    return {"seconds": seconds, "correct": _is_correct(outputs, path, inputs)}
