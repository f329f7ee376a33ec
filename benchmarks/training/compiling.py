"""How the time to trace and compile a training step grows with the model's depth."""

import time

from benchmarks import training
from benchmarks.training import workloads

# name: (layers, how much wider each is than the last). Layers of equal widths can share their kernels.
CASES = {
    f"{depth} layers, {kind} widths": (depth, growth)
    for kind, growth in (("distinct", 1), ("equal", 0))
    for depth in (10, 30, 100)
}


def run(framework, name):
    depth, growth = CASES[name]
    # Another model goes first, so that imports and the compiler's own start don't hide the growth.
    training.build(framework, workloads.tiny(batch=5, sizes=(3, 2)))()
    step = training.build(framework, workloads.tiny(32, [*(64 + growth * i for i in range(depth)), 1]))
    start = time.perf_counter()
    first = step()
    seconds = time.perf_counter() - start
    return {"answer": [first, step()], "seconds": seconds, "seconds_per_layer": seconds / depth}
