"""Runs each task in a fresh process, so that no framework inherits another's threads, memory or caches."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIMEOUT_SECONDS = 300
# These would override OpenBLAS's own choice of kernels for the CPU.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
SETTINGS = {
    "CUDA_VISIBLE_DEVICES": "",
    "DO_NOT_TRACK": "1",
    "JAX_PLATFORMS": "cpu",
    "KERAS_BACKEND": "tensorflow",
    "ORT_DISABLE_TELEMETRY": "1",
    "TF_CPP_MIN_LOG_LEVEL": "2",
}


def environment(cache):
    """The variables of a process that is measured. Compilers keep their caches in the folder `cache`."""
    caches = {name: str(Path(cache, name.lower())) for name in ("THALWEG_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")}
    return {name: value for name, value in os.environ.items() if name not in UNSET} | SETTINGS | caches


def run(task, *args, cache=None):
    """What `MODULE:FUNCTION` returns for `args`, with the process's times added, or else {"error": cause}.

    Compiler caches start empty unless `cache` names a folder to keep them in.
    """
    with tempfile.TemporaryDirectory() as scratch:
        result_file = Path(scratch, "result.json")
        command = [sys.executable, "-m", "benchmarks.worker", result_file, task, *args]
        variables = environment(cache or scratch)
        started = time.time()
        try:
            child = subprocess.run(
                command, cwd=ROOT, env=variables, capture_output=True, errors="replace", timeout=TIMEOUT_SECONDS
            )
        except subprocess.TimeoutExpired:
            return {"error": f"still running after {TIMEOUT_SECONDS} s"}
        ended = time.time()
        if child.returncode:
            last_line = child.stderr.strip().rpartition("\n")[2]
            return {"error": f"exit status {child.returncode}. {last_line[:300]}", "log": child.stderr}
        result = json.loads(result_file.read_text())
    if "error" in result:
        return result | {"log": child.stderr}
    if "reached_at" in result:
        result["first_seconds"] = result.pop("reached_at") - started
    return result | {"process_seconds": ended - started}


def run_median(key, repeats, task, *args, cache=None):
    """Of several runs, the one with the median `key`, or the first that fails."""
    results = []
    for _ in range(repeats):
        results.append(run(task, *args, cache=cache))
        if "error" in results[-1]:
            return results[-1]
    return sorted(results, key=lambda result: result[key])[repeats // 2]
