"""Starts MPI jobs that stay on this machine's shared memory."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# This launcher only forks, and UCX with these transports opens no network socket.
MPIEXEC = Path(sys.executable).with_name("mpiexec.gforker")
SHARED_MEMORY = {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,sm", "FI_PROVIDER": "shm"}


def launch(workers, *arguments, timeout=300, **settings):
    """Runs `python ARGUMENTS` on each of the workers. One runs without MPI."""
    command = [*([MPIEXEC, "-n", workers] if workers > 1 else []), sys.executable, *arguments]
    environment = os.environ | SHARED_MEMORY | {"THALWEG_THREADS": "1", "MPIEXEC_TIMEOUT": str(timeout)} | settings
    return subprocess.run(
        list(map(str, command)), cwd=ROOT, env=environment, capture_output=True, text=True, timeout=timeout + 10
    )


def run_program(workers, name, *arguments, **settings):
    """Runs a function of `worker_programs`, or of `keras_programs` if its name starts with `keras.`."""
    kind, _, function = name.rpartition(".")
    return launch(workers, "-m", f"tests.distribute.{kind or 'worker'}_programs", function, *arguments, **settings)


def check_program(workers, name, *arguments):
    job = run_program(workers, name, *arguments)
    assert job.returncode == 0, job.stdout + job.stderr
