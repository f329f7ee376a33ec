"""Inference, from a NumPy array to a NumPy array."""

from benchmarks import exports, frameworks, measure
from benchmarks.runtimes import RUNTIMES


def model_file(framework, name):
    """The last file that `prepare` writes. Conversions sit inside their export, so they can't outlive it."""
    folder = exports.MODELS / name
    return (
        folder / "converted" / (name + RUNTIMES[framework].suffix) if framework in RUNTIMES else folder / exports.RECORD
    )


def prepare(framework, name):
    exports.export(name)
    if framework in RUNTIMES:
        target = model_file(framework, name)
        target.parent.mkdir(exist_ok=True)
        RUNTIMES[framework].convert(name, str(target))
    return {}


def load(framework, name):
    if framework in RUNTIMES:
        return RUNTIMES[framework].load(str(model_file(framework, name)))
    tf, jit_compile = frameworks.tensorflow_api(framework)
    return exports.load(tf, exports.MODELS / name, jit_compile)


def first_result(framework, name):
    return _start(load(framework, name), name)


def run(framework, name):
    serve = load(framework, name)
    (x, _), _ = exports.recorded(exports.MODELS / name)
    return _start(serve, name) | {"seconds": measure.median_seconds(lambda: serve(x))}


def _start(serve, name):
    folder = exports.MODELS / name
    inputs, _ = exports.recorded(folder)
    output = serve(inputs[0])
    first = measure.milestone()
    return first | {"correct": exports.check(folder, [output, serve(inputs[1])])}
