"""The training steps on a GPU, at their usual batch and at 16 times it, beside JAX and torch.compile.

All three may use TensorFloat-32. Exits with 1 if Thalweg gives no result, or other losses than JAX does.
"""

import inspect
import os
import sys

import numpy as np

from benchmarks import measure, process, report, training
from benchmarks.frameworks import JAX, THALWEG, TORCH_COMPILE
from benchmarks.suite import Table
from benchmarks.training import workloads

TOLERANCE = 2e-2


def _step(framework, workload):
    if framework == THALWEG:
        import thalweg as tf

        tf.config.set_soft_device_placement(False)
        with tf.device("GPU"):
            return training.build(framework, workload)
    if framework == TORCH_COMPILE:
        import torch

        from benchmarks.training import on_torch

        torch.set_default_device("cuda")
        torch.set_float32_matmul_precision("high")
        return on_torch.build(workload, compiled=True, mode="reduce-overhead")  # which uses CUDA graphs
    return training.build(framework, workload)


def run(framework, name, scale, devices):
    os.environ.update(CUDA_VISIBLE_DEVICES=devices, JAX_PLATFORMS="cuda")
    build = workloads.BUILDERS[name]
    step = _step(framework, build(batch=int(scale) * inspect.signature(build).parameters["batch"].default))
    return {"answer": [step() for _ in range(training.CHECKED_STEPS)], "seconds": measure.median_seconds(step)}


def main():
    rows, devices = {}, os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    for scale in "1", "16":
        for name in workloads.BUILDERS:
            results = {x: process.run("gpu:run", x, name, scale, devices) for x in (JAX, TORCH_COMPILE, THALWEG)}
            for result in (x for x in results.values() if "answer" in x):
                result["correct"] = bool(np.allclose(result["answer"], results[JAX].get("answer", np.nan), TOLERANCE))
            rows[f"{name}, batch x{scale}"] = results
    print(report.table(Table("gpu", "Training step on the GPU (ms)", "seconds", 1e3, mean=True), rows))
    print(*report.problems("gpu", rows), sep="\n")
    return not all(results[THALWEG].get("correct") for results in rows.values())


if __name__ == "__main__":
    sys.exit(main())
