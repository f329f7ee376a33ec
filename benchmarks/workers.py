"""The cnn training step on one and two single-threaded workers, with the same global batch.

TensorFlow's servers listen on every interface, so its workers get a network namespace that has only loopback, from
Linux's `unshare`. Exits with 1 if a job fails or its losses differ from those of TensorFlow on one worker.
"""

import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import answers, process
from benchmarks.training import CHECKED_STEPS, tensorflow_api, workloads
from tests.distribute import launching

WARM_UP_STEPS, TIMED_STEPS = 20, 200  # counts and not seconds, since all workers must take the same steps
FIRST_PORT = 23450  # any port is free in a new namespace
THIS = ["-m", "benchmarks.workers"]


def work(library, result_file):
    """One worker. Each has a core of its own, which also holds TensorFlow's threads for communication."""
    rank = int(
        os.environ.get("PMI_RANK") or json.loads(os.environ.get("TF_CONFIG", "{}")).get("task", {}).get("index", 0)
    )
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[rank % len(cores)]])
    tf = importlib.import_module(library)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    workload = workloads.cnn()
    if os.environ.keys() & {"PMI_RANK", "TF_CONFIG"}:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        own = slice(rank, None, strategy.num_replicas_in_sync)
        share = workload._replace(inputs=workload.inputs[own], targets=workload.targets[own])
        with strategy.scope():
            step = tensorflow_api.build(tf, share, strategy=strategy)
    else:
        step = tensorflow_api.build(tf, workload)
    losses, seconds = [], []
    for _ in range(WARM_UP_STEPS + TIMED_STEPS):
        started = time.perf_counter()
        losses.append(step())
        seconds.append(time.perf_counter() - started)
    if rank == 0:
        result = {"answer": losses[:CHECKED_STEPS], "seconds": statistics.median(seconds[WARM_UP_STEPS:])}
        Path(result_file).write_text(json.dumps(result))


def tensorflow_cluster(count, result_file):
    """Starts TensorFlow's workers, from inside the namespace."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    cluster = {"worker": [f"127.0.0.1:{FIRST_PORT + rank}" for rank in range(int(count))]}
    workers = [
        subprocess.Popen(
            [sys.executable, *THIS, "work", "tensorflow", result_file],
            env=os.environ | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": rank}})},
        )
        for rank in range(int(count))
    ]
    try:
        sys.exit(any(worker.wait(process.TIMEOUT_SECONDS) for worker in workers))
    finally:
        for worker in workers:
            worker.kill()


def measure(library, count):
    with tempfile.TemporaryDirectory() as scratch:
        result_file = Path(scratch, "result.json")
        if library == "tensorflow" and count > 1:
            command = ["unshare", "--map-root-user", "--net", sys.executable, *THIS, "cluster", str(count), result_file]
            settings = os.environ | process.SETTINGS | {"no_proxy": "127.0.0.1"}
            job = subprocess.run(command, cwd=process.ROOT, env=settings, capture_output=True, text=True)
        else:
            job = launching.launch(count, *THIS, "work", library, result_file, **process.SETTINGS)
        if job.returncode:
            sys.exit(f"{library} failed on {count} workers:\n{job.stderr}")
        return json.loads(result_file.read_text())


def main():
    results = {(library, count): measure(library, count) for library in ("tensorflow", "thalweg") for count in (1, 2)}
    agrees = {
        key: answers.agree(result["answer"], results["tensorflow", 1]["answer"]) for key, result in results.items()
    }
    print("| Library | Workers | Step (ms) | Speed over one worker | Same losses |\n| --- | --: | --: | --: | --- |")
    for (library, count), result in results.items():
        speed = results[library, 1]["seconds"] / result["seconds"]
        print(f"| {library} | {count} | {result['seconds'] * 1e3:.2f} | {speed:.2f}x | {agrees[library, count]} |")
    sys.exit(not all(agrees.values()))


if __name__ == "__main__":
    role, *arguments = sys.argv[1:] or ["main"]
    {"main": main, "work": work, "cluster": tensorflow_cluster}[role](*arguments)
