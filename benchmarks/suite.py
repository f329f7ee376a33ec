"""What is measured, on which peers, and which tables show it."""

import hashlib
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import calls, exports, inference, keras_calls, lite, process, runtimes
from benchmarks.frameworks import JAX, LITERT, NUMPY, PYTORCH, TENSORFLOW, TF_XLA, THALWEG, TORCH_COMPILE
from benchmarks.runtimes import RUNTIMES
from benchmarks.training import compiling, workloads
from benchmarks.untuned import inference as untuned_inference, training as untuned_training

STARTS = 3
TRAINING_PEERS = (TENSORFLOW, TF_XLA, JAX, PYTORCH, TORCH_COMPILE)
INFERENCE_PEERS = (TENSORFLOW, TF_XLA, *RUNTIMES)
INT8_MODELS = ("mobilenet_v2", "resnet50", "encoder")  # the GRU's loop is left out of full quantisation


class Case(NamedTuple):
    group: str
    name: str
    peers: tuple[str, ...]
    run: Callable  # (framework, name) -> result


class Table(NamedTuple):
    group: str
    title: str
    key: str
    scale: float = 1
    mean: bool = False
    ratios: bool = True
    chart: str = ""  # its heading in the chart, if it is in it


TABLES = (
    Table("training", "Training step (ms)", "seconds", 1e3, mean=True, chart="Training"),
    Table("training", "Process start to first training step, cold cache (s)", "first_seconds"),
    Table("training", "Peak memory at first training step (MB)", "megabytes"),
    Table("inference", "Inference, batch 1 (ms)", "seconds", 1e3, mean=True, chart="Inference"),
    Table("untuned-training", "Untuned training step (ms)", "seconds", 1e3, mean=True, chart="Untuned training"),
    Table("untuned-inference", "Untuned inference (ms)", "seconds", 1e3, mean=True, chart="Untuned inference"),
    Table("lite-float", "TFLite models, float32 (ms)", "seconds", 1e3, mean=True),
    Table("lite-int8", "TFLite models, int8 (ms)", "seconds", 1e3, mean=True),
    Table("lite-files", "TFLite files (ms)", "seconds", 1e3, mean=True),
    Table("keras", "Keras (ms)", "seconds", 1e3, chart="Keras"),
    Table("growth", "Growth of resident memory (MB)", "megabytes", ratios=False),
    Table("compile", "Tracing, compiling and first training step, cold cache (s)", "seconds"),
    Table("compile", "The same, per layer (ms)", "seconds_per_layer", 1e3, ratios=False),
    Table("contention", "Mean training step beside two busy processes (ms)", "seconds", 1e3),
    Table("contention", "The same, over the mean step alone", "slowdown", ratios=False),
    Table("import", "Import, whole process (s)", "process_seconds"),
    Table("import", "Peak memory after import (MB)", "megabytes"),
    Table("startup", "Process start to first MobileNetV2 result (s)", "first_seconds"),
    Table("startup", "Peak memory at first MobileNetV2 result (MB)", "megabytes"),
    Table("size", "Installed size (MB)", "megabytes"),
    Table("calls", "Everyday calls (us)", "seconds", 1e6),
    Table("data", "Datasets and checkpoints (ms)", "seconds", 1e3),
    Table("matmul", "Matrix product (ms)", "seconds", 1e3),
)


def cases():
    for name in workloads.BUILDERS:
        yield Case("training", name, TRAINING_PEERS, _task("training:run"))
    for name in exports.BUILDERS:
        yield Case("inference", name, INFERENCE_PEERS, _inference)
    for precision, names in (("float", exports.BUILDERS), ("int8", INT8_MODELS)):
        for name in names:
            yield Case(f"lite-{precision}", name, (LITERT,), partial(_converted_to_lite, precision))
    for name in keras_calls.FITS:
        yield Case("keras", name, (TENSORFLOW, TF_XLA), _task("keras_calls:fit"))
    yield Case("keras", "predict, MLP, one sample", (TENSORFLOW, TF_XLA), _task("keras_calls:predict"))
    yield Case("growth", f"{keras_calls.PREDICTIONS:,} calls of predict", (), _task("keras_calls:growth"))
    for name in compiling.CASES:
        yield Case("compile", name, (TENSORFLOW, TF_XLA, JAX), _task("training.compiling:run"))
    for name in workloads.BUILDERS:
        yield Case("contention", name, (TENSORFLOW, JAX, PYTORCH), _task("training.contention:run"))
    yield Case("import", "import", (TENSORFLOW, JAX, PYTORCH, NUMPY), _import)
    yield Case("startup", "cold cache", (TENSORFLOW, *RUNTIMES), partial(_startup, warm=False))
    yield Case("startup", "warm cache", (TENSORFLOW, *RUNTIMES), partial(_startup, warm=True))
    yield Case("size", "with required dependencies", (TENSORFLOW, JAX, PYTORCH), _task("installed:run"))
    for group, members in (("calls", calls.CALLS), ("data", calls.DATA)):
        for name, (_, others) in members.items():
            yield Case("matmul" if name == calls.MATMUL else group, name, (TENSORFLOW, *others), _task("calls:run"))


def untuned_cases():
    for name in untuned_training.BUILDERS:
        yield Case("untuned-training", name, TRAINING_PEERS, _untuned_training)
    for name in untuned_inference.BUILDERS:
        yield Case("untuned-inference", name, INFERENCE_PEERS, _inference)


def file_cases(folder):
    """A case for each TFLite file in or below a folder."""

    def run(framework, name):
        return process.run("lite:run", framework, folder.resolve() / name)

    for path in sorted(folder.rglob("*.tflite")):
        yield Case("lite-files", str(path.relative_to(folder)), (LITERT,), run)


def _converted_to_lite(precision, framework, model):
    target = lite.model_file(model, precision)
    if not target.exists() and "error" in (result := process.run("lite:convert", model, precision)):
        return result
    return process.run("lite:run", framework, target, model)


def _task(task):
    return partial(process.run, task)


def _untuned_training(framework, name):
    # No table shows these start-up times, so torch.compile may keep its kernels, which are slow to make.
    cache = None if framework == THALWEG else process.ROOT / "build" / "untuned-cache"
    return process.run("training:run", framework, name, cache=cache)


def _preparation_failure(framework, model):
    """Makes the export and the conversion if they are missing. Returns the result that says why not, or None."""
    if not inference.model_file(TENSORFLOW, model).exists():
        result = process.run("inference:prepare", TENSORFLOW, model)
        if "error" in result:
            return result
    return None if inference.model_file(framework, model).exists() else _conversion_failure(framework, model)


def _conversion_failure(framework, model):
    """A failure is remembered until the converters' code or versions change."""
    target, source = inference.model_file(framework, model), Path(runtimes.__file__)
    version = hashlib.sha256(source.read_bytes() + source.with_name("requirements.txt").read_bytes()).hexdigest()
    note = target.with_name(f"{target.name}.{version[:8]}.failed")
    if not note.exists():
        result = process.run("inference:prepare", framework, model)
        if "error" not in result:
            return None
        target.unlink(missing_ok=True)
        note.parent.mkdir(exist_ok=True)
        note.write_text(result["error"])
    return {"error": f"{note.read_text()} (To convert again, delete {note.relative_to(process.ROOT)}.)"}


def _inference(framework, model):
    return _preparation_failure(framework, model) or process.run("inference:run", framework, model)


def _import(framework, _):
    return process.run_median("process_seconds", STARTS, "worker:import_only", framework)


def _startup(framework, _, warm, model="mobilenet_v2"):
    if failure := _preparation_failure(framework, model):
        return failure
    task = ("inference:first_result", framework, model)
    with tempfile.TemporaryDirectory() as cache:
        if warm:
            process.run(*task, cache=cache)
        return process.run_median("first_seconds", STARTS, *task, cache=cache if warm else None)
