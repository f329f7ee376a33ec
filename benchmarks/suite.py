"""What is measured, on which peers, and which tables show it."""

import tempfile
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks import calls, exports, inference, process
from benchmarks.frameworks import JAX, PYTORCH, TENSORFLOW, TF_XLA, TORCH_COMPILE
from benchmarks.runtimes import RUNTIMES
from benchmarks.training import workloads

STARTS = 3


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


TABLES = (
    Table("training", "Training step (ms)", "seconds", 1e3, mean=True),
    Table("training", "Process start to first training step, cold cache (s)", "first_seconds"),
    Table("training", "Peak memory at first training step (MB)", "megabytes"),
    Table("inference", "Inference, batch 1 (ms)", "seconds", 1e3, mean=True),
    Table("import", "Import, whole process (s)", "process_seconds"),
    Table("import", "Peak memory after import (MB)", "megabytes"),
    Table("startup", "Process start to first MobileNetV2 result (s)", "first_seconds"),
    Table("startup", "Peak memory at first MobileNetV2 result (MB)", "megabytes"),
    Table("calls", "Everyday calls (us)", "seconds", 1e6),
    Table("matmul", "Matrix product (ms)", "seconds", 1e3),
)


def cases():
    for name in workloads.BUILDERS:
        peers = (TENSORFLOW, TF_XLA, JAX, PYTORCH, TORCH_COMPILE)
        yield Case("training", name, peers, partial(process.run, "training:run"))
    for name in exports.BUILDERS:
        yield Case("inference", name, (TENSORFLOW, TF_XLA, *RUNTIMES), _inference)
    yield Case("import", "import", (TENSORFLOW, JAX, PYTORCH), _import)
    yield Case("startup", "cold cache", (TENSORFLOW, *RUNTIMES), partial(_startup, warm=False))
    yield Case("startup", "warm cache", (TENSORFLOW, *RUNTIMES), partial(_startup, warm=True))
    for name, (_, others) in calls.CALLS.items():
        group = "matmul" if name == calls.MATMUL else "calls"
        yield Case(group, name, (TENSORFLOW, *others), partial(process.run, "calls:run"))


def _preparation_failure(framework, model):
    if inference.model_file(framework, model).exists():
        return None
    result = process.run("inference:prepare", framework, model)
    return result if "error" in result else None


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
