"""A training step beside other processes that want the same cores."""

import contextlib
import subprocess
import sys

from benchmarks import measure, training
from benchmarks.training import workloads

RIVALS = 2
# It stops when its parent does, however that ends.
SPIN = """
import os
parent = os.getppid()
print(flush=True)
while os.getppid() == parent:
    sum(range(100_000))
"""


@contextlib.contextmanager
def _busy_processes():
    with contextlib.ExitStack() as stack:
        for _ in range(RIVALS):
            rival = stack.enter_context(subprocess.Popen([sys.executable, "-c", SPIN], stdout=subprocess.PIPE))
            stack.callback(rival.kill)
            rival.stdout.readline()
        yield


def run(framework, name):
    """Compares means, because a median would leave out the steps that wait for a core."""
    step = training.build(framework, workloads.BUILDERS[name]())
    losses = [step() for _ in range(training.CHECKED_STEPS)]
    alone = measure.mean_seconds(step)
    with _busy_processes():
        seconds = measure.mean_seconds(step)
    return {"answer": losses, "seconds": seconds, "slowdown": seconds / alone}
